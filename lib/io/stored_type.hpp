// The element types that files hold, and their conversion to ours.
#pragma once

#include <gradus/lib/core/array.hpp>
#include <gradus/lib/file.hpp>

#include <bit>

namespace gradus {

static_assert(std::endian::native == std::endian::little,
              "arrays are written to files as they lie in memory");

/// How a file holds the elements of an array.
struct StoredType {
  /// The letters are NumPy's, which has none for bfloat16.
  enum class Kind : char { boolean = 'b', integer = 'i', unsigned_integer = 'u', real = 'f', bfloat = 'B' };

  Kind kind = Kind::real;
  int bytes = 4;
  std::endian order = std::endian::little;

  static StoredType of(DType dtype);
  /// The type that keeps every value.
  [[nodiscard]] DType dtype() const;
  bool operator==(const StoredType&) const = default;
};

/// The shape that a file's header states, checked. `what` names the array in an Error.
Shape stored_shape(std::span<const int64_t> sizes, const std::string& what);

/// Converts elements as a file holds them into the contiguous array `out`.
void decode(std::string_view bytes, StoredType type, const Array& out, const std::string& what);

/// Reads an array. The caller has checked that the file holds it.
Array read_array(const InputFile& file, int64_t offset, const Shape& shape, StoredType type);

/// The memory of a contiguous array.
std::string_view bytes_of(const Array& array);

}  // namespace gradus
