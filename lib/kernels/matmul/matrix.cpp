// Copying and transposing matrices with vectors.
#include <gradus/lib/kernels/matmul/matrix.hpp>

#include <gradus/lib/kernels/tuning.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/matmul/matrix.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {
namespace {

template <class T>
void copy_elements(const Matrix<T>& to, const Matrix<T>& from) {
  const bool by_rows =
      to.cols >= tuning::shortest_copied_row || to.cols >= to.rows;  // keep the inner loop long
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

#if HWY_TARGET != HWY_SCALAR
// Swaps the upper right and the lower left quarter of each smaller square of side 2 Distance.
template <int64_t Distance, class T>
HWY_INLINE void swap_quarters(Square<T>& square) {
  const Tag<T> d;
#pragma GCC unroll 8
  for (int64_t pair = 0; pair < lanes<T> / 2; ++pair) {
    const int64_t i = pair / Distance * 2 * Distance + pair % Distance;
    const auto top = square[i], bottom = square[i + Distance];
    const bool halves = 2 * Distance == lanes<T>;
    square[i] = halves ? hn::ConcatLowerLower(d, bottom, top)
                       : hn::OddEvenBlocks(hn::SwapAdjacentBlocks(bottom), top);
    square[i + Distance] = halves ? hn::ConcatUpperUpper(d, bottom, top)
                                  : hn::OddEvenBlocks(bottom, hn::SwapAdjacentBlocks(top));
  }
}

// Shuffles within 16 bytes are the quickest, so they transpose squares of that side, which then move.
template <class T>
HWY_INLINE void transpose_square(Square<T>& square) {
  constexpr int64_t side = 16 / sizeof(T);
#pragma GCC unroll 2
  for (int64_t round = 1; round < side; round *= 2) {
    Square<T> old;
#pragma GCC unroll 16
    for (int64_t i = 0; i < lanes<T>; ++i) old[i] = square[i];
#pragma GCC unroll 8
    for (int64_t i = 0; i < lanes<T>; i += 2) {
      const int64_t from = i / side * side + i % side / 2;
      square[i] = hn::InterleaveLower(Tag<T>(), old[from], old[from + side / 2]);
      square[i + 1] = hn::InterleaveUpper(Tag<T>(), old[from], old[from + side / 2]);
    }
  }
  if constexpr (lanes<T> > side) swap_quarters<side, T>(square);
  if constexpr (lanes<T> > 2 * side) swap_quarters<2 * side, T>(square);
}
#else
template <class T>
void transpose_square(Square<T>& /*one_element*/) {}
#endif

// Else the compiler works out the addresses of all the rows ahead, and keeps them on the stack.
template <class T>
HWY_INLINE void hold_in_register(T*& pointer) {
  asm("" : "+r"(pointer));
}

// `to` has dense rows, `from` dense columns.
template <class T>
HWY_NOINLINE HWY_FLATTEN void transpose(const Matrix<T> to, const Matrix<T> from) {
  const int64_t next_strip = lanes<T> * from.col_stride;
  for_lanes<T>(to.cols, [&](auto cols) {
    for_lanes<T>(to.rows, [&](auto rows) {
      Square<T> square;
      const T* source = from.data + cols.offset * from.col_stride;
#pragma GCC unroll 16
      for (int64_t i = 0; i < lanes<T>; ++i, source += from.col_stride) {
        square[i] = (i < cols.count ? rows.load(source) : Vec<T>()).raw;
        __builtin_prefetch(source + next_strip + rows.offset);
        hold_in_register(source);
      }
      transpose_square<T>(square);
      T* target = to.data + rows.offset * to.row_stride;
#pragma GCC unroll 16
      for (int64_t i = 0; i < lanes<T>; ++i, target += to.row_stride) {
        if (i < rows.count) cols.store(target, square[i]);
        hold_in_register(target);
      }
    });
  });
}

// Elements 0, 2, 4, ... of a row. Nothing past the last of them is read.
template <class T, class Place>
HWY_INLINE Vec<T> every_other(Place at, const T* row) {
  const int64_t reach = 2 * at.count - 1;
  const Partial<T> low{2 * at.offset, std::min(reach, lanes<T>)};
  const Partial<T> high{low.offset + low.count, reach - low.count};
  return even_lanes(low.load(row), high.load(row));
}

// `to` has dense rows. `read(at, row)` gives the vector for a place in one.
template <class T, class Read>
HWY_INLINE void copy_by_vectors(const Matrix<T> to, const Read& read) {
  // Short rows are copied down a band, so that the masks for their ends are made once.
  if (to.cols < 3 * lanes<T> && to.cols % lanes<T> != 0) {
    for (int64_t first = 0; first < to.rows; first += tuning::copy_band_rows) {
      for_lanes<T>(to.cols, [&, stop = std::min(first + tuning::copy_band_rows, to.rows)](auto at) {
        for (int64_t row = first; row < stop; ++row) at.store(to.at(row), read(at, row));
      });
    }
    return;
  }
  for (int64_t row = 0; row < to.rows; ++row) {
    for_lanes<T>(to.cols, [&, target = to.at(row)](auto at) { at.store(target, read(at, row)); });
  }
}

// Returns false for a layout that has no vector form. `to` has dense rows.
template <class T>
HWY_FLATTEN bool copy_with_vectors(const Matrix<T> to, const Matrix<T> from) {
  if (from.col_stride == 1 && to.cols * int64_t{sizeof(T)} > tuning::memcpy_row_bytes) return false;
  if (from.col_stride == 1 && from.row_stride <= 2 * to.cols) {
    copy_by_vectors(to, [=](auto at, int64_t row) { return at.load(from.at(row)); });
  } else if (from.col_stride == 1) {
    copy_by_vectors(to, [=](auto at, int64_t row) {
      // The processor doesn't see the next short row of a wide matrix coming.
      __builtin_prefetch(from.at(std::min(row + tuning::copy_band_rows, to.rows - 1)) + at.offset, 0, 2);
      return at.load(from.at(row));
    });
  } else if (from.col_stride == 0) {
    for (int64_t row = 0; row < to.rows; ++row) {
      for_lanes<T>(to.cols,
                   [target = to.at(row), x = Vec<T>(*from.at(row))](auto at) { at.store(target, x); });
    }
  } else if (from.row_stride == 1 && to.rows >= tuning::shortest_copied_row) {
    transpose(to, from);
  } else if (from.col_stride == 2) {
    copy_by_vectors(to, [=](auto at, int64_t row) { return every_other(at, from.at(row)); });
  } else if (from.col_stride == -1 && to.cols >= lanes<T>) {
    for (int64_t row = 0; row < to.rows; ++row) {
      for (int64_t col = 0; col < to.cols; col += lanes<T>) {
        const int64_t first = std::min(col, to.cols - lanes<T>);  // the last vector overlaps the one before
        store(to.at(row) + first, hn::Reverse(Tag<T>(), load(from.at(row, first + lanes<T> - 1)).raw));
      }
    }
  } else {
    return false;
  }
  return true;
}

template <class T>
void copy_typed(const Matrix<T> to, const Matrix<T> from) {
  if constexpr (!std::same_as<T, bool>) {
    if (to.col_stride == 1 && to.cols >= tuning::shortest_copied_row && copy_with_vectors(to, from)) return;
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
