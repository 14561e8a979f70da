// The loops for tiny and for thin products.
#include <gradus/lib/kernels/matmul/direct.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/matmul/direct.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {
namespace {

// Rows rows of `c`, from `row` on, which share their loads of `b`. Returns Rows.
template <class T, int Rows>
HWY_INLINE int64_t dot_rows(int64_t row, const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                            bool accumulate) {
  for (int64_t col = 0; col < c.cols; ++col) {
    Vec<T> sums[Rows];
    for_lanes<T>(a.cols, [&](auto at) __attribute__((always_inline)) {
      const Vec<T> right = at.load(b.at(0, col));
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) sums[r] = fma(at.load(a.at(row + r)), right, sums[r]);
    });
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      T& result = *c.at(row + r, col);
      result = accumulate ? result + sum_of_lanes(sums[r]) : sum_of_lanes(sums[r]);
    }
  }
  return Rows;
}

template <class T>
void dot_products(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, bool accumulate) {
  if (c.cols > c.rows) return dot_products(c.t(), b.t(), a.t(), accumulate);
  for (int64_t row = 0; row < c.rows;) {
    const int64_t left = c.rows - row;
    row += left >= 8   ? dot_rows<T, 8>(row, c, a, b, accumulate)
           : left >= 2 ? dot_rows<T, 2>(row, c, a, b, accumulate)
                       : dot_rows<T, 1>(row, c, a, b, accumulate);
  }
}

// A vector whose lane i is the sum of the lanes of term(i), for i below `count`.
template <class T, int64_t First = 0, int64_t Terms = lanes<T>, class Term>
HWY_INLINE Vec<T> sums_of_lanes(int64_t count, const Term& term) {
  if (First >= count) return {};
  if constexpr (Terms == 1) {
    return term(First);
  } else {
    const Vec<T> low = sums_of_lanes<T, First, Terms / 2>(count, term);
    const Vec<T> high = sums_of_lanes<T, First + Terms / 2, Terms / 2>(count, term);
    return even_lanes(low, high) + odd_lanes(low, high);
  }
}

// For a dense column `c`, and rows of `a` that fit in a vector.
template <class T>
HWY_NOINLINE void tiny_column(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                              const Epilogue<T>& e) {
  const Partial<T> all{0, a.cols};
  const Vec<T> right = all.load(b.data), bias = e.bias != nullptr ? *e.bias : 0;
  for (int64_t row = 0; row < c.rows; row += lanes<T>) {
    const Partial<T> at{row, std::min(lanes<T>, c.rows - row)};
    const auto products = [&](int64_t i)
                              __attribute__((always_inline)) { return all.load(a.at(row + i)) * right; };
    const Vec<T> sums = sums_of_lanes<T>(at.count, products) + bias;
    at.store(c.data, e.accumulate ? sums + at.load(c.data) : sums);
  }
}

template <class T>
HWY_NOINLINE void tiny_rows(const Matrix<T>& result, const Matrix<T>& left, const Matrix<T>& right,
                            const Epilogue<T>& epilogue) {
  // Copies, so that no store makes the loop read their fields again.
  const Matrix<T> c = result, a = left, b = right;
  const Epilogue<T> e = epilogue;
  for_lanes<T>(c.cols, [&](auto at) __attribute__((always_inline)) {
    for (int64_t row = 0; row < c.rows; ++row) {
      Vec<T> sum = e.bias != nullptr ? at.load(e.bias) : Vec<T>();
      for (int64_t k = 0; k < a.cols; ++k) sum = fma(*a.at(row, k), at.load(b.at(k)), sum);
      at.store(c.at(row), e.accumulate ? sum + at.load(c.at(row)) : sum);
    }
  });
}

template <class T>
void tiny_product(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, const Epilogue<T>& e) {
  if (c.cols == 1 && c.row_stride == 1 && a.col_stride == 1 && b.row_stride == 1 && a.cols <= lanes<T>)
    return tiny_column(c, a, b, e);
  tiny_rows(c, a, b, e);
}

}  // namespace

GRADUS_EXPORT_REAL(dot_products)
GRADUS_EXPORT_REAL(tiny_product)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(dot_products_versions);
HWY_EXPORT(tiny_product_versions);

template <class T>
void multiply_tiny(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b, const Epilogue<T>& epilogue) {
  GRADUS_DISPATCH_REAL(tiny_product, T)(c, a, b, epilogue);
  if (epilogue.activation != Activation::none) apply_epilogue<T>(c, nullptr, epilogue.activation);
}

template <class T>
void multiply_by_dots(const Matrix<T>& c, const Matrix<T>& a, const Matrix<T>& b,
                      const Epilogue<T>& epilogue) {
  GRADUS_DISPATCH_REAL(dot_products, T)(c, a, b, epilogue.accumulate);
  apply_epilogue(c, epilogue.bias, epilogue.activation);
}

template decltype(multiply_tiny<float>) multiply_tiny;
template decltype(multiply_tiny<double>) multiply_tiny;
template decltype(multiply_by_dots<float>) multiply_by_dots;
template decltype(multiply_by_dots<double>) multiply_by_dots;

}  // namespace gradus::kernel
#endif
