#include <gradus/lib/matrix.hpp>

#include <gradus/lib/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/matrix.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {
namespace {

template <class T>
void copy_elements(const Matrix<T>& to, const Matrix<T>& from) {
  const bool by_rows = to.cols >= 4 || to.cols >= to.rows;  // keep the inner loop long
  const Matrix<T> a = by_rows ? to : to.t(), b = by_rows ? from : from.t();
  for (int64_t row = 0; row < a.rows; ++row) {
    T* target = a.at(row);
    const T* source = b.at(row);
    if (a.col_stride == 1 && b.col_stride == 1) {
      std::copy_n(source, a.cols, target);
    } else if (a.col_stride == 1 && b.col_stride == 0) {
      std::fill_n(target, a.cols, *source);
    } else {
      for (int64_t col = 0; col < a.cols; ++col) target[col * a.col_stride] = source[col * b.col_stride];
    }
  }
}

// Not of Vec, whose constructors would clear it in memory.
template <class T>
using Square = hn::Vec<Tag<T>>[lanes<T>];

// Parting the even elements from the odd ones, log2(lanes) times over, transposes a square of vectors.
template <class T>
HWY_INLINE void transpose_square(Square<T>& square) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int64_t round = 1; round < lanes<T>; round *= 2) {
    Square<T> old;
#pragma GCC unroll 16
    for (int64_t i = 0; i < lanes<T>; ++i) old[i] = square[i];
#pragma GCC unroll 8
    for (int64_t i = 0; i < lanes<T> / 2; ++i) {
      square[i] = hn::ConcatEven(Tag<T>(), old[2 * i + 1], old[2 * i]);
      square[i + lanes<T> / 2] = hn::ConcatOdd(Tag<T>(), old[2 * i + 1], old[2 * i]);
    }
  }
#else
  static_cast<void>(square);
#endif
}

// `to` has dense rows, `from` dense columns.
template <class T>
void transpose(const Matrix<T> to, const Matrix<T> from) {
  for_lanes<T>(to.cols, [&](auto cols) {
    const int64_t width = cols.count;
    for_lanes<T>(to.rows, [&](auto rows) {
      Square<T> square;
      const T* source = from.data + cols.offset * from.col_stride;
#pragma GCC unroll 16
      for (int64_t i = 0; i < lanes<T>; ++i) {
        square[i] = (i < width ? rows.load(source + i * from.col_stride) : Vec<T>()).raw;
      }
      transpose_square<T>(square);
      T* target = to.data + rows.offset * to.row_stride;
#pragma GCC unroll 16
      for (int64_t i = 0; i < lanes<T>; ++i) {
        if (i < rows.count) cols.store(target + i * to.row_stride, square[i]);
      }
    });
  });
}

template <class T>
void copy_typed(const Matrix<T> to, const Matrix<T> from) {
  if constexpr (!std::same_as<T, bool>) {
    if (to.col_stride == 1 && to.cols >= 4) {
      if (from.col_stride <= 1) {
        for (int64_t row = 0; row < to.rows; ++row) {
          T* target = to.data + row * to.row_stride;
          const T* source = from.data + row * from.row_stride;
          if (from.col_stride == 1) {
            // The processor doesn't see the next short row of a wide matrix coming.
            const T* later = from.data + std::min(row + 32, to.rows - 1) * from.row_stride;
            for_lanes<T>(to.cols, [=](auto at) {
              __builtin_prefetch(later + at.offset, 0, 2);
              at.store(target, at.load(source));
            });
          } else {
            for_lanes<T>(to.cols, [target, value = Vec<T>(*source)](auto at) { at.store(target, value); });
          }
        }
        return;
      }
      if (from.row_stride == 1 && to.rows >= 4) return transpose(to, from);
    }
  }
  copy_elements(to, from);
}

}  // namespace

void copy_any_matrix(DType dtype, const void* to, const void* from) {
  with_type(dtype, [=]<class T>(T) {
    const auto &a = *static_cast<const Matrix<T>*>(to), &b = *static_cast<const Matrix<T>*>(from);
    if (a.col_stride != 1 && a.row_stride == 1) return copy_typed(a.t(), b.t());
    copy_typed(a, b);
  });
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(copy_any_matrix);

template <class T>
void copy_matrix(const Matrix<T>& to, const Matrix<T>& from) {
  GRADUS_DISPATCH(copy_any_matrix)(dtype_of<T>, &to, &from);
}

template void copy_matrix(const Matrix<float>&, const Matrix<float>&);
template void copy_matrix(const Matrix<double>&, const Matrix<double>&);
template void copy_matrix(const Matrix<int64_t>&, const Matrix<int64_t>&);
template void copy_matrix(const Matrix<bool>&, const Matrix<bool>&);

}  // namespace gradus::kernel
#endif
