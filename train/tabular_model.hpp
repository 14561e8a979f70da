#pragma once

#include <gradus/nn/sequential.hpp>
#include <gradus/train/tabular_preprocessing.hpp>

namespace gradus::train {

/// Linear layers with a ReLU between them. With no `hidden` widths it is a linear model.
nn::Sequential tabular_network(const Preprocessing& preprocessing, const std::vector<int64_t>& hidden);

}  // namespace gradus::train
