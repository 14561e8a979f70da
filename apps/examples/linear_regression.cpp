// Fits a linear model to NASA's airfoil self-noise data.

#include <iostream>

#include <gradus/apps/support/command_line.hpp>
#include <gradus/gradus.hpp>

using namespace gradus;

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  std::string file, spec = "sgd:lr=0.01";
  int epochs = 5;
  const auto app =
      apps::make_app("Fits a linear model to a table of numbers whose last column is the label.");
  app->add_option("FILE", file, "The table (default: the airfoil data, from 'make data')");
  app->add_option("--optimizer", spec, apps::optimizer_help);
  app->add_option("--epochs", epochs, "Passes over the rows")->check(apps::at_least(1));

  return apps::run(*app, argc, argv, [&] {
    if (file.empty()) file = data::require_data_set("airfoil_self_noise.dat");
    const data::Table table = data::read_table(file);
    for (const data::Column& column : table.columns) {
      if (column.kind == data::Column::Kind::text)
        fail(file, " has text in column '", column.name, "'; 'gradus train' handles that");
    }
    const Tensor rows = data::standardize(table.values);
    if (sum(isnan(rows)).item() > 0) fail(file, " has missing values; 'gradus train' handles those");
    const Tensor x = rows.slice(1, 0, -1), y = rows.slice(1, -1);

    manual_seed(0);
    data::DataLoader loader(data::TensorDataset(x, y), {.batch_size = 10, .shuffle = true});
    nn::Linear model(x.size(1), 1);
    nn::MSELoss mse;
    const auto optimizer = optim::make(spec, model.parameters());

    for (int epoch = 1; epoch <= epochs; ++epoch) {
      optimizer->train();
      for (const data::Batch& batch : loader) {
        optimizer->step([&] { return mse(model(batch.inputs), batch.targets); });
      }
      optimizer->eval();  // Schedule-Free is judged by its averaged weights.
      std::cout << "epoch " << epoch << ": loss " << mse(model(x), y).item() << '\n';
    }
    std::cout << "weights " << model.weight.detach() << '\n';
  });
}
