// The reader of IDX files.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <optional>
#include <string>

namespace gradus::data {

/// Reads MNIST's format, gzipped or not. Without a `dtype`, integers become i64 and reals keep their type.
Tensor read_idx(const std::string& path, std::optional<DType> dtype = {});

}  // namespace gradus::data
