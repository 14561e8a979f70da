// Reads the airfoil file, or generates its stand-in.

#include <gradus/apps/experiments/airfoil_data.hpp>

#include <gradus/gradus.hpp>

namespace gradus::apps {
namespace {

constexpr int64_t airfoil_rows = 1500, airfoil_columns = 6;

/// Of a symmetric, positive definite matrix.
Tensor matrix_power(const Tensor& matrix, double exponent) {
  const auto [values, vectors] = linalg::eigh(matrix);
  return matmul(vectors * pow(values, exponent), vectors.transpose(0, 1));
}

Airfoil read_airfoil(const std::string& path) {
  const data::Table table = data::read_table(path, {.dtype = DType::f64});
  if (table.rows() < airfoil_rows || std::ssize(table.columns) != airfoil_columns) {
    fail(path, ": expected the airfoil table, 1503 rows of 6 numbers, got ", table.rows(), " rows of ",
         table.columns.size(), "; 'gradus compare' takes other tables");
  }
  for (const data::Column& column : table.columns) {
    if (column.kind != data::Column::Kind::number || column.missing > 0) {
      fail(path, ": expected a number in every cell of column ", column.name);
    }
  }
  return Airfoil(data::standardize(table.values).slice(0, 0, airfoil_rows));
}

}  // namespace

Airfoil::Airfoil(const Tensor& rows)
    : features(rows.slice(1, 0, -1).clone()), labels(rows.slice(1, -1).clone()) {
  const Tensor design = cat({features, ones_like(labels)}, 1);
  optimum = mse_loss(matmul(design, linalg::lstsq(design, labels)), labels).item();
  label_variance = mean(square(labels - mean(labels))).item();
}

Airfoil load_airfoil(const std::optional<std::string>& file) {
  const auto path = file ? file : data::find_data_set("airfoil_self_noise.dat");
  return path ? read_airfoil(*path) : airfoil_stand_in();
}

Airfoil airfoil_stand_in() {
  const Tensor means = tensor(
      {-0.00140479291, -0.002980886044, 0.0007474790807, 0.001446689667, -0.006345545011, 0.005556150172},
      DType::f64);
  const Tensor covariance =
      tensor({{1.000832759, -0.2754080165, -0.00314188344, 0.1349493404, -0.2350335703, -0.3874952341},
              {-0.2754080165, 0.9975482735, -0.5047615829, 0.06103760518, 0.7454239836, -0.1481220569},
              {-0.00314188344, -0.5047615829, 1.001720079, 0.003252435523, -0.2189077915, -0.2387145415},
              {0.1349493404, 0.06103760518, 0.003252435523, 1.000951452, 0.0006172360245, 0.1213259558},
              {-0.2350335703, 0.7454239836, -0.2189077915, 0.0006172360245, 0.9818267633, -0.295631188},
              {-0.3874952341, -0.1481220569, -0.2387145415, 0.1213259558, -0.295631188, 0.986487073}},
             DType::f64);

  Generator generator(0);
  Tensor noise = randn({airfoil_rows, airfoil_columns}, generator, DType::f64);
  noise = noise - mean(noise, {0});
  const Tensor white = matmul(noise, matrix_power(matmul(noise.transpose(0, 1), noise) / airfoil_rows, -0.5));
  Airfoil airfoil(matmul(white, matrix_power(covariance, 0.5)) + means);
  airfoil.is_stand_in = true;
  return airfoil;
}

}  // namespace gradus::apps
