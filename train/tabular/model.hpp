// The model that `gradus train` writes.
#pragma once

#include <gradus/nn/sequential.hpp>
#include <gradus/train/tabular/preprocessing.hpp>

#include <variant>

namespace gradus::train {

inline constexpr int tabular_model_version = 1;

/// Linear layers with a ReLU between them. With no `hidden` widths it is a linear model.
nn::Sequential tabular_network(const Preprocessing& preprocessing, const std::vector<int64_t>& hidden);

struct Prediction {
  Tensor values;  ///< f64: [rows, targets] in their own units, or [rows, classes] probabilities.
  std::vector<std::string> labels{};  ///< For a classification, each row's likeliest class.
  /// For the user: the cells that were missing, or of an unknown category.
  std::vector<std::string> notes{};
};

/// A row's cells by their columns' names. NaN and the empty string stand for a missing one.
using Row = std::map<std::string, std::variant<double, int64_t, std::string>>;

/// What `gradus train` writes and `gradus predict` reads. Several threads may predict with one model.
struct TabularModel {
  Preprocessing preprocessing;
  nn::Sequential network;  ///< From tabular_network().

  /// One safetensors file, whose metadata holds the preprocessing.
  static TabularModel load(const std::string& path);
  void save(const std::string& path) const;

  [[nodiscard]] Prediction predict(const data::Table& table) const;
  /// Finds the columns by name, in any order, case or spacing, or without names by place.
  [[nodiscard]] Prediction predict_file(const std::string& path, data::TableOptions format = {}) const;
  [[nodiscard]] Prediction predict_row(const Row& row) const;
};

}  // namespace gradus::train
