// NumPy's format for one array: versions 1 to 3, either byte order, C or Fortran order.
#pragma once

#include <gradus/lib/core/array.hpp>

#include <string>

namespace gradus {

Array read_npy(const std::string& path);
void write_npy(const std::string& path, const Array& array);

}  // namespace gradus
