// The public data sets that the examples use, and the format that MNIST comes in.
#pragma once

#include <gradus/data/dataset.hpp>

#include <optional>
#include <string>

namespace gradus::data {

/// The path of a data set's file, such as "airfoil_self_noise.dat": in $GRADUS_DATA, else in data/sets/.
std::optional<std::string> find_data_set(const std::string& name);
/// The same, with an Error that says how to get a missing one.
std::string require_data_set(const std::string& name);

/// Reads IDX, MNIST's format, gzipped or not. Without a `dtype`, integers become i64 and reals keep their
/// type.
Tensor read_idx(const std::string& path, std::optional<DType> dtype = {});

struct TrainAndTest {
  TensorDataset train, test;
};

/// Reads a folder of MNIST's four files, gzipped or not: f32 images [n, 1, 28, 28] in [0, 1], i64 labels [n].
TrainAndTest read_mnist(const std::string& folder);
/// Zalando Research's Fashion-MNIST, from the data set "fashion-mnist" or else from Debian's package.
TrainAndTest fashion_mnist();

}  // namespace gradus::data
