#include <gradus/lib/kernels/reduce.hpp>

#include <gradus/lib/kernels/convert.hpp>
#include <gradus/lib/kernels/elementwise.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <cmath>
#include <numeric>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/reduce.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {
namespace {

template <ReduceOp F, class T>
constexpr T neutral = F == ReduceOp::sum   ? 0
                      : F == ReduceOp::max ? -infinity<T>
                                           : infinity<T>;

template <ReduceOp F, class T>
HWY_INLINE Vec<T> combine(Vec<T> a, Vec<T> b) {
  return F == ReduceOp::sum ? a + b : F == ReduceOp::max ? maximum(a, b) : minimum(a, b);
}

// Of at least one vector. Four running results hide the latency of each addition.
template <ReduceOp F, class T, class Load>
HWY_INLINE Vec<T> fold_vectors(int64_t count, const Load& load_one) {
  Vec<T> a = load_one(0);
  if (count < 8) {
    for (int64_t i = 1; i < count; ++i) a = combine<F>(a, load_one(i));
    return a;
  }
  Vec<T> b = load_one(1), c = load_one(2), d = load_one(3);
  int64_t i = 4;
  for (; i + 4 <= count; i += 4) {
    a = combine<F>(a, load_one(i));
    b = combine<F>(b, load_one(i + 1));
    c = combine<F>(c, load_one(i + 2));
    d = combine<F>(d, load_one(i + 3));
  }
  for (; i < count; ++i) a = combine<F>(a, load_one(i));
  return combine<F>(combine<F>(a, b), combine<F>(c, d));
}

template <ReduceOp F, class T, class Term>
HWY_INLINE T fold_row(const T* row, int64_t count, Term term) {
  const int64_t whole = count / lanes<T>;
  const Partial<T> rest{whole * lanes<T>, count % lanes<T>};
  Vec<T> all = rest.masked(term(rest.load(row)), neutral<F, T>);
  if (whole > 0)
    all =
        combine<F>(all, fold_vectors<F, T>(whole, [=](int64_t i) { return term(load(row + i * lanes<T>)); }));
  if (F == ReduceOp::sum) return sum_of_lanes(all);
  if (!(!is_nan(all)).all()) return std::numeric_limits<T>::quiet_NaN();
  return F == ReduceOp::max ? max_of_lanes(all) : -max_of_lanes(-all);
}

template <ReduceOp F, bool Squares = false, class T>
void fold_as(T* out, const Matrix<T> in) {
  const auto term = [](Vec<T> x) { return Squares ? x * x : x; };
  if (in.row_stride == 1 && (in.col_stride != 1 || in.cols == 1)) {
    for (int64_t col = 0; col < in.cols; ++col) out[col] = fold_row<F>(in.at(0, col), in.rows, term);
    return;
  }
  // A few rows at a time, so that memory is read nearly in order.
  constexpr int64_t band = 16;
  for (int64_t first = 0; first < in.rows; first += band) {
    const T* top = in.at(first);
    for_lanes<T>(in.cols, [&](auto at) {
      const Vec<T> folded = fold_vectors<F, T>(std::min(band, in.rows - first), [&](int64_t row) {
        return term(at.load(top + row * in.row_stride));
      });
      at.store(out, first == 0 ? folded : combine<F>(at.load(out), folded));
    });
  }
}

// For integers and booleans, in loops that the compiler vectorizes.
template <class T, class Combine>
void fold_whole_as(T* out, const Matrix<T> in, Combine combine) {
  if (in.row_stride == 1) {
    for (int64_t col = 0; col < in.cols; ++col) {
      const T* line = in.at(0, col);
      out[col] = std::accumulate(line + 1, line + in.rows, *line, combine);
    }
    return;
  }
  std::copy_n(in.data, in.cols, out);
  for (int64_t row = 1; row < in.rows; ++row) std::transform(out, out + in.cols, in.at(row), out, combine);
}

template <class T>
void fold_whole(ReduceOp fold, T* out, const Matrix<T>& in) {
  if (fold == ReduceOp::max) return fold_whole_as(out, in, [](T a, T b) { return a < b ? b : a; });
  if (fold == ReduceOp::min) return fold_whole_as(out, in, [](T a, T b) { return a < b ? a : b; });
  fold_whole_as(out, in, [](T a, T b) { return static_cast<T>(static_cast<std::uint64_t>(a) + b); });
}

}  // namespace

auto fold_whole_versions() { return std::pair(&fold_whole<std::uint8_t>, &fold_whole<int64_t>); }

template <class T>
void reduce_columns(ReduceOp fold, T* out, const Matrix<T>& in) {
  if (fold == ReduceOp::sum) return fold_as<ReduceOp::sum>(out, in);
  if (fold == ReduceOp::sum_of_squares) return fold_as<ReduceOp::sum, true>(out, in);
  fold == ReduceOp::max ? fold_as<ReduceOp::max>(out, in) : fold_as<ReduceOp::min>(out, in);
}

GRADUS_EXPORT_REAL(reduce_columns)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(reduce_columns_versions);
HWY_EXPORT(fold_whole_versions);

template <class T>
void reduce_columns(ReduceOp fold, T* out, const Matrix<T>& in) {
  if constexpr (std::floating_point<T>) {
    GRADUS_DISPATCH_REAL(reduce_columns, T)(fold, out, in);
  } else {
    std::get<sizeof(T) / 8>(GRADUS_DISPATCH(fold_whole_versions)())(fold, out, in);
  }
}

template void reduce_columns(ReduceOp, float*, const Matrix<float>&);
template void reduce_columns(ReduceOp, double*, const Matrix<double>&);

namespace {

// What joins the results of a fold's parts.
ReduceOp joining(ReduceOp fold) { return fold == ReduceOp::sum_of_squares ? ReduceOp::sum : fold; }

// A contiguous array seen as [outer, length, inner], to be folded along the middle.
struct Extents {
  int64_t outer = 1, length = 1, inner = 1;

  // A long fold is cut into chunks whose results are folded in turn, which keeps sums accurate and gives the
  // threads pieces that the shape alone fixes.
  [[nodiscard]] int64_t chunk() const { return inner == 1 ? 8192 : 128; }
  [[nodiscard]] int64_t chunks() const { return ceil_div(length, chunk()); }
};

// `results` is [outer, chunks, inner].
template <class T>
void fold_chunks(ReduceOp fold, T* results, T* in, Extents e) {
  const int64_t chunk = e.chunk(), chunks = e.chunks();
  if (e.inner == 1 && chunks == 1) {
    parallel_ranges(e.outer, e.length + 16, [&](int64_t begin, int64_t end) {
      reduce_columns<T>(fold, results + begin, Matrix<T>{in + begin * e.length, end - begin, e.length}.t());
    });
    return;
  }
  const int64_t strip = 2048, strips = ceil_div(e.inner, strip);
  const int64_t work = std::min(chunk, e.length) * std::clamp<int64_t>(e.inner, e.inner == 1 ? 1 : 8, strip);
  parallel_ranges(e.outer * chunks * strips, work, [&](int64_t begin, int64_t end) {
    for (int64_t piece = begin; piece < end; ++piece) {
      const int64_t result = piece / strips, row = result % chunks * chunk, col = piece % strips * strip;
      reduce_columns<T>(fold, results + result * e.inner + col,
                        {in + (result / chunks * e.length + row) * e.inner + col,
                         std::min(chunk, e.length - row), std::min(strip, e.inner - col), e.inner});
    }
  });
}

template <class T>
void fold_middle(ReduceOp fold, T* out, T* in, Extents e) {
  if (e.chunks() == 1) return fold_chunks(fold, out, in, e);
  const pool::Scratch<T> partial(e.outer * e.chunks() * e.inner);
  fold_chunks(fold, partial.data(), in, e);
  fold_middle(joining(fold), out, partial.data(), {e.outer, e.chunks(), e.inner});
}

// Folds the innermost run of folded dimensions, and then what is left.
void fold_contiguous(ReduceOp fold, const Array& out, const Array& in, const Shape& kept) {
  Shape left = in.shape();
  Extents e;
  int64_t dim = in.rank() - 1;
  for (; dim >= 0 && kept[dim] == left[dim]; --dim) e.inner *= left[dim];
  for (; dim >= 0 && kept[dim] == 1; --dim) e.length *= std::exchange(left[dim], 1);
  for (; dim >= 0; --dim) e.outer *= left[dim];
  const bool last = left == kept;
  const Array between = last ? Array() : Array(left, in.dtype());
  with_type(in.dtype(), [&]<class T>(T) {
    fold_middle(fold, (last ? out : between).data<Plain<T>>(), in.data<Plain<T>>(), e);
  });
  if (!last) fold_contiguous(joining(fold), out, between, kept);
}

// Where the first block that holds `value` or a NaN starts. The loop over a block vectorizes.
template <class T>
int64_t skip_blocks_without(T value, const T* line, int64_t length) {
  constexpr int64_t block = 64;
  int64_t first = 0;
  for (; first + block <= length; first += block) {
    int found = 0;
    for (int64_t i = first; i < first + block; ++i) found += line[i] < value || line[i] > value ? 0 : 1;
    if (found > 0) break;
  }
  return first;
}

// Finds each chunk's extreme with vectors, then the first chunk with the best, then its place there.
template <class T>
void find_extremes(ReduceOp fold, int64_t* indices, T* in, Extents e) {
  const int64_t chunk = e.chunk(), chunks = e.chunks();
  const pool::Scratch<T> extremes(e.outer * chunks * e.inner);
  fold_chunks(fold, extremes.data(), in, e);
  if (chunks > 1) find_extremes(fold, indices, extremes.data(), {e.outer, chunks, e.inner});
  parallel_ranges(e.outer * e.inner, 4 * std::min(chunk, e.length), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t outer = i / e.inner, inner = i % e.inner, best = chunks > 1 ? indices[i] : 0;
      const T extreme = extremes[(outer * chunks + best) * e.inner + inner];
      const T* line = in + outer * e.length * e.inner + inner;
      int64_t at = best * chunk;
      if (e.inner == 1) at += skip_blocks_without(extreme, line + at, e.length - at);
      while (line[at * e.inner] != extreme && !std::isnan(line[at * e.inner])) ++at;
      indices[i] = at;
    }
  });
}

// Folds each distinct element once.
void fold_expanded(ReduceOp fold, const Array& out, const Array& in, const Shape& kept) {
  Array distinct = in;
  Shape few = kept;
  int64_t repeats = 1;
  for (int64_t dim = 0; dim < in.rank(); ++dim) {
    if (in.strides()[dim] != 0) continue;
    distinct = distinct.narrow(dim, 0, 1);
    repeats *= in.shape()[dim] / std::exchange(few[dim], 1);
  }
  const Array results(few, in.dtype()), factor({}, in.dtype());
  reduce(fold, results, distinct, few);
  fill(factor, joining(fold) == ReduceOp::sum ? repeats : 1);
  apply(Formula::multiply, out.reshape(kept), {&results, &factor});
}

}  // namespace

void reduce(ReduceOp fold, const Array& out, const Array& in, const Shape& kept) {
  if (in.numel() == 0) return fill(out, 0);
  if (in.is_contiguous()) return fold_contiguous(fold, out, in, kept);
  if (in.repeats_elements()) return fold_expanded(fold, out, in, kept);
  // Work in the order of the input's memory, and put the few results back in order.
  const Dims order = in.memory_order();
  const Array target = out.reshape(kept).permute(order), source = in.permute(order).contiguous();
  if (target.is_contiguous()) return fold_contiguous(fold, target, source, target.shape());
  const Array results(target.shape(), in.dtype());
  fold_contiguous(fold, results, source, target.shape());
  copy(target, results);
}

void arg_reduce(ReduceOp fold, const Array& indices, const Array& in, int64_t dim) {
  if (indices.numel() == 0) return;
  if (!in.is_contiguous() && in.is_dense()) {  // work in the order of the input's memory
    const Dims order = in.memory_order();
    const Array target = indices.reshape(in.shape().with(dim, 1)).permute(order),
                found(target.shape(), DType::i64);
    arg_reduce(fold, found, in.permute(order), std::find(order.begin(), order.end(), dim) - order.begin());
    return copy(target, found);
  }
  const Array source = in.contiguous();
  const Extents e{in.shape().sub(0, dim).numel(), in.shape()[dim],
                  in.shape().sub(dim + 1, in.rank()).numel()};
  with_type(in.dtype(),
            [&]<class T>(T) { find_extremes(fold, indices.data<int64_t>(), source.data<Plain<T>>(), e); });
}

}  // namespace gradus::kernel
#endif
