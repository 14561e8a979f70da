// The airfoil data, standardized.

#pragma once

#include <optional>
#include <string>

#include <gradus/autograd/tensor.hpp>

namespace gradus::apps {

inline constexpr const char* stand_in_notice =
    "The airfoil file was not found, so these runs used a stand-in: 1500 generated rows with the real rows' "
    "means and covariance. A linear model's loss surface and optimum are the real ones; only the batch noise "
    "differs. 'make data' gets the real rows.";

/// The first 1500 rows of NASA's airfoil self-noise data, standardized, in f64.
struct Airfoil {
  Airfoil() = default;
  /// The last column of `rows` is the label.
  explicit Airfoil(const Tensor& rows);

  Tensor features, labels;    ///< [n, 5] and [n, 1].
  double optimum = 0;         ///< The least mean squared error that a linear model can have.
  double label_variance = 0;  ///< The least that a constant can have.
  bool is_stand_in = false;
};

/// From `file`, which must then exist; else from the data sets; else the stand-in.
Airfoil load_airfoil(const std::optional<std::string>& file = {});

Airfoil airfoil_stand_in();

}  // namespace gradus::apps
