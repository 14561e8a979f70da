// Reductions, as a vectorized reduction of the middle dimension of [outer, length, inner].
#include <gradus/lib/kernels/reduce.hpp>

#include <gradus/lib/kernels/elementwise.hpp>
#include <gradus/lib/kernels/tuning.hpp>

#include <cmath>
#include <numeric>
#include <tuple>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/reduce.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {
namespace {

template <ReduceOp Op, class T>
constexpr T identity = Op == ReduceOp::sum   ? 0
                       : Op == ReduceOp::max ? -infinity<T>
                                             : infinity<T>;

template <ReduceOp Op, class T>
HWY_INLINE Vec<T> combine(Vec<T> a, Vec<T> b) {
  return Op == ReduceOp::sum ? a + b : Op == ReduceOp::max ? maximum(a, b) : minimum(a, b);
}

// Of at least one vector. Four running results hide the latency of each addition.
template <ReduceOp Op, class T, class Load>
HWY_INLINE Vec<T> reduce_vectors(int64_t count, const Load& load_one) {
  Vec<T> a = load_one(0);
  if (count < 8) {
    for (int64_t i = 1; i < count; ++i) a = combine<Op>(a, load_one(i));
    return a;
  }
  Vec<T> b = load_one(1), c = load_one(2), d = load_one(3);
  int64_t i = 4;
  for (; i + 4 <= count; i += 4) {
    a = combine<Op>(a, load_one(i));
    b = combine<Op>(b, load_one(i + 1));
    c = combine<Op>(c, load_one(i + 2));
    d = combine<Op>(d, load_one(i + 3));
  }
  for (; i < count; ++i) a = combine<Op>(a, load_one(i));
  return combine<Op>(combine<Op>(a, b), combine<Op>(c, d));
}

template <ReduceOp Op, class T, class Term>
HWY_INLINE T reduce_row(const T* row, int64_t count, Term term) {
  const int64_t full_vectors = count / lanes<T>;
  const Partial<T> rest{full_vectors * lanes<T>, count % lanes<T>};
  Vec<T> all = rest.masked(term(rest.load(row)), identity<Op, T>);
  if (full_vectors > 0)
    all = combine<Op>(
        all, reduce_vectors<Op, T>(full_vectors, [=](int64_t i) { return term(load(row + i * lanes<T>)); }));
  if (Op == ReduceOp::sum) return sum_of_lanes(all);
  if (is_nan(all).any()) return std::numeric_limits<T>::quiet_NaN();
  return Op == ReduceOp::max ? max_of_lanes(all) : -max_of_lanes(-all);
}

template <ReduceOp Op, bool Squares = false, class T>
void reduce_reals(T* out, const Matrix<T> in) {
  const auto term = [](Vec<T> x) { return Squares ? x * x : x; };
  if (in.row_stride == 1 && (in.col_stride != 1 || in.cols == 1)) {
    for (int64_t col = 0; col < in.cols; ++col) out[col] = reduce_row<Op>(in.at(0, col), in.rows, term);
    return;
  }
  constexpr int64_t band = tuning::reduce_row_band;
  for (int64_t first = 0; first < in.rows; first += band) {
    const T* top = in.at(first);
    for_lanes<T>(in.cols, [&](auto at) {
      const Vec<T> reduced = reduce_vectors<Op, T>(std::min(band, in.rows - first), [&](int64_t row) {
        return term(at.load(top + row * in.row_stride));
      });
      at.store(out, first == 0 ? reduced : combine<Op>(at.load(out), reduced));
    });
  }
}

// For integers and booleans, in loops that the compiler vectorizes.
template <class T, class Combine>
void reduce_integers(T* out, const Matrix<T> in, Combine combine) {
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
void reduce_any(ReduceOp op, T* out, const Matrix<T>& in) {
  if constexpr (std::floating_point<T>) {
    if (op == ReduceOp::sum) return reduce_reals<ReduceOp::sum>(out, in);
    if (op == ReduceOp::sum_of_squares) return reduce_reals<ReduceOp::sum, true>(out, in);
    if (op == ReduceOp::max) return reduce_reals<ReduceOp::max>(out, in);
    reduce_reals<ReduceOp::min>(out, in);
  } else {
    if (op == ReduceOp::max) return reduce_integers(out, in, [](T a, T b) { return a < b ? b : a; });
    if (op == ReduceOp::min) return reduce_integers(out, in, [](T a, T b) { return a < b ? a : b; });
    reduce_integers(out, in, [](T a, T b) { return static_cast<T>(static_cast<std::uint64_t>(a) + b); });
  }
}

}  // namespace

auto column_reducers() {
  return std::tuple(&reduce_any<float>, &reduce_any<double>, &reduce_any<int64_t>, &reduce_any<std::uint8_t>);
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(column_reducers);

template <class T>
void reduce_columns(ReduceOp op, T* out, const Matrix<T>& in) {
  using Reducer = void (*)(ReduceOp, T*, const Matrix<T>&);
  cached([] { return std::get<Reducer>(GRADUS_DISPATCH(column_reducers)()); })(op, out, in);
}

template void reduce_columns(ReduceOp, float*, const Matrix<float>&);
template void reduce_columns(ReduceOp, double*, const Matrix<double>&);

namespace {

// What combines partial results.
ReduceOp combining_op(ReduceOp op) { return op == ReduceOp::sum_of_squares ? ReduceOp::sum : op; }

// A contiguous array seen as [outer, length, inner], to be reduced along the middle.
struct Extents {
  int64_t outer = 1, length = 1, inner = 1;

  // A long reduction is cut into chunks whose results are reduced in turn, which keeps sums accurate and
  // gives the threads pieces that the shape alone fixes.
  [[nodiscard]] int64_t chunk() const {
    return inner == 1 ? tuning::reduce_row_chunk : tuning::reduce_column_chunk;
  }
  [[nodiscard]] int64_t chunks() const { return ceil_div(length, chunk()); }
};

// `results` is [outer, chunks, inner].
template <class T>
void reduce_chunks(ReduceOp op, T* results, T* in, Extents e) {
  const int64_t chunk = e.chunk(), chunks = e.chunks();
  if (e.inner == 1 && chunks == 1) {
    parallel_ranges(e.outer, e.length + 16, [&](int64_t begin, int64_t end) {
      reduce_columns<T>(op, results + begin, Matrix<T>{in + begin * e.length, end - begin, e.length}.t());
    });
    return;
  }
  constexpr int64_t element_work = sizeof(T) == sizeof(double) ? 2 : 1;
  // How the columns are cut changes no bit, so narrower strips make up for a lack of chunks.
  const int64_t wanted = ceil_div(threads_for(e.outer * e.length * e.inner * element_work), e.outer * chunks);
  const int64_t strip =
      std::min(round_up(ceil_div(e.inner, wanted), tuning::reduce_least_strip), tuning::reduce_column_strip);
  const int64_t strips = ceil_div(e.inner, strip);
  const int64_t work = std::min(chunk, e.length) * std::clamp<int64_t>(e.inner, e.inner == 1 ? 1 : 8, strip);
  parallel_ranges(e.outer * chunks * strips, work * element_work, [&](int64_t begin, int64_t end) {
    for (int64_t piece = begin; piece < end; ++piece) {
      const int64_t result = piece / strips, row = result % chunks * chunk, col = piece % strips * strip;
      reduce_columns<T>(op, results + result * e.inner + col,
                        {in + (result / chunks * e.length + row) * e.inner + col,
                         std::min(chunk, e.length - row), std::min(strip, e.inner - col), e.inner});
    }
  });
}

template <class T>
void reduce_middle(ReduceOp op, T* out, T* in, Extents e) {
  if (e.chunks() == 1) return reduce_chunks(op, out, in, e);
  const pool::Scratch<T> partial(e.outer * e.chunks() * e.inner);
  reduce_chunks(op, partial.data(), in, e);
  reduce_middle(combining_op(op), out, partial.data(), {e.outer, e.chunks(), e.inner});
}

// Reduces the innermost run of reduced dimensions, and then what is left.
void reduce_contiguous(ReduceOp op, const Array& out, const Array& in, const Shape& kept) {
  Shape left = in.shape();
  Extents e;
  int64_t dim = in.rank() - 1;
  for (; dim >= 0 && kept[dim] == left[dim]; --dim) e.inner *= left[dim];
  for (; dim >= 0 && kept[dim] == 1; --dim) e.length *= std::exchange(left[dim], 1);
  for (; dim >= 0; --dim) e.outer *= left[dim];
  const bool last = left == kept;
  const Array intermediate = last ? Array() : Array(left, in.dtype());
  with_type(in.dtype(), [&]<class T>(T) {
    reduce_middle(op, (last ? out : intermediate).data<Plain<T>>(), in.data<Plain<T>>(), e);
  });
  if (!last) reduce_contiguous(combining_op(op), out, intermediate, kept);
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

// Finds each chunk's extreme with vectors, then the first chunk with the best, then its index there.
template <class T>
void find_extremes(ReduceOp op, int64_t* indices, T* in, Extents e) {
  const int64_t chunk = e.chunk(), chunks = e.chunks();
  const pool::Scratch<T> extremes(e.outer * chunks * e.inner);
  reduce_chunks(op, extremes.data(), in, e);
  if (chunks > 1) find_extremes(op, indices, extremes.data(), {e.outer, chunks, e.inner});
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

// Reduces each distinct element once.
void reduce_expanded(ReduceOp op, const Array& out, const Array& in, const Shape& kept) {
  Array distinct = in;
  Shape distinct_kept = kept;
  int64_t repeats = 1;
  for (int64_t dim = 0; dim < in.rank(); ++dim) {
    if (in.strides()[dim] != 0) continue;
    distinct = distinct.narrow(dim, 0, 1);
    repeats *= in.shape()[dim] / std::exchange(distinct_kept[dim], 1);
  }
  const Array results(distinct_kept, in.dtype()), factor({}, in.dtype());
  reduce(op, results, distinct, distinct_kept);
  fill(factor, combining_op(op) == ReduceOp::sum ? repeats : 1);
  apply(Formula::multiply, out.reshape(kept), {&results, &factor});
}

// Calls `run(results, source, order)` on contiguous arrays whose dimensions are in the order of `in`'s
// memory, so that only the distinct_kept results may have to be transposed. `out` is contiguous, and `kept`
// is its shape with every dimension.
template <class Run>
void in_memory_order(const Array& out, const Array& in, const Shape& kept, const Run& run) {
  const Dims order = in.memory_order();
  const Array target = out.reshape(kept).permute(order);
  const Array results = target.is_contiguous() ? target : Array(target.shape(), out.dtype());
  run(results, in.permute(order).contiguous(), order);
  if (!target.is_contiguous()) copy(target, results);
}

void arg_reduce_contiguous(ReduceOp op, const Array& indices, const Array& in, int64_t dim) {
  const Extents e{in.shape().sub(0, dim).numel(), in.shape()[dim],
                  in.shape().sub(dim + 1, in.rank()).numel()};
  with_type(in.dtype(),
            [&]<class T>(T) { find_extremes(op, indices.data<int64_t>(), in.data<Plain<T>>(), e); });
}

}  // namespace

void reduce(ReduceOp op, const Array& out, const Array& in, const Shape& kept) {
  if (in.numel() == 0) return fill(out, 0);
  if (in.is_contiguous()) return reduce_contiguous(op, out, in, kept);
  if (in.repeats_elements()) return reduce_expanded(op, out, in, kept);
  in_memory_order(out, in, kept, [op](const Array& results, const Array& source, const Dims&) {
    reduce_contiguous(op, results, source, results.shape());
  });
}

void arg_reduce(ReduceOp op, const Array& indices, const Array& in, int64_t dim) {
  if (indices.numel() == 0) return;
  if (in.is_contiguous()) return arg_reduce_contiguous(op, indices, in, dim);
  in_memory_order(indices, in, in.shape().with(dim, 1),
                  [&](const Array& results, const Array& source, const Dims& order) {
                    arg_reduce_contiguous(op, results, source,
                                          std::find(order.begin(), order.end(), dim) - order.begin());
                  });
}

}  // namespace gradus::kernel
#endif
