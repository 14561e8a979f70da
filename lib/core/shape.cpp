// Editing, printing and broadcasting shapes.
#include <gradus/lib/core/shape.hpp>

#include <algorithm>
#include <ostream>

namespace gradus {

void Shape::fail_index(int64_t i) const { fail("index ", i, " is out of range for shape ", *this); }

Shape Shape::inserted(int64_t at, int64_t value) const {
  Shape result = sub(0, at);
  result.push_back(value);
  for (int64_t i = at; i < size_; ++i) result.push_back(values_[i]);
  return result;
}

Shape Shape::erased(int64_t at) const {
  Shape result = sub(0, at);
  for (int64_t i = at + 1; i < size_; ++i) result.push_back(values_[i]);
  return result;
}

Shape Shape::with(int64_t at, int64_t value) const {
  Shape result = *this;
  result[at] = value;
  return result;
}

Shape Shape::sub(int64_t start, int64_t stop) const { return std::span(begin() + start, begin() + stop); }

int64_t Shape::numel() const {
  // Empty dimensions count as 1 toward the limit, so that strides can't overflow either.
  int64_t extent = 1;
  bool has_elements = true;
  for (const int64_t size : *this) {
    if (size < 0) fail("shape ", *this, " has a negative size");
    if (size == 0) {
      has_elements = false;
    } else if (__builtin_mul_overflow(extent, size, &extent) || extent > max_elements) {
      fail("shape ", *this, " has too many elements");
    }
  }
  return has_elements ? extent : 0;
}

std::string to_string(const Shape& shape) {
  std::string text = "[";
  for (const int64_t size : shape) text += join(text.size() > 1 ? ", " : "", size);
  return text + "]";
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

Strides contiguous_strides(const Shape& shape) {
  Strides strides = shape;
  int64_t stride = 1;
  for (int64_t dim = shape.size() - 1; dim >= 0; --dim) {
    strides[dim] = stride;
    stride *= std::max<int64_t>(shape[dim], 1);
  }
  return strides;
}

Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const int64_t extra = result.size() - shorter.size();
  for (int64_t dim = 0; dim < shorter.size(); ++dim) {
    int64_t& size = result[extra + dim];
    if (size == 1) {
      size = shorter[dim];
    } else if (shorter[dim] != 1 && shorter[dim] != size) {
      fail(op, ": shapes ", a, " and ", b, " don't broadcast");
    }
  }
  return result;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() && std::equal(from.begin(), from.end(), to.end() - from.size(),
                                                [](int64_t a, int64_t b) { return a == 1 || a == b; });
}

int64_t wrap_dim(const char* op, int64_t dim, const Shape& shape) {
  const int64_t rank = std::max<int64_t>(shape.size(), 1);
  if (dim < -rank || dim >= rank) fail(op, ": dimension ", dim, " is out of range for shape ", shape);
  return dim < 0 ? dim + rank : dim;
}

}  // namespace gradus
