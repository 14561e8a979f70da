// The sizes of a window that slides over an image.
#pragma once

#include <gradus/lib/core/shape.hpp>

namespace gradus {

/// A height and a width: `3` or `{3, 5}`.
struct Size2 {
  constexpr Size2(int64_t both = 0) : h(both), w(both) {}
  constexpr Size2(int64_t height, int64_t width) : h(height), w(width) {}
  bool operator==(const Size2&) const = default;

  int64_t h, w;
};

/// `{2, 1}` in the place of a 2d op's options is a stride to someone who knows PyTorch, but would fill two
/// fields. Each such op has a deleted overload that takes this, and is a compile error.
struct UnnamedStride {
  constexpr UnnamedStride(int64_t /*height*/, int64_t /*width*/) {}
};

/// "3" or "(3, 5)"
inline std::string to_string(Size2 size) {
  return size.h == size.w ? join(size.h) : join("(", size.h, ", ", size.w, ")");
}

namespace kernel {

/// How a kernel slides over an image.
struct Window {
  Size2 size, stride, padding, dilation;
};

}  // namespace kernel
}  // namespace gradus
