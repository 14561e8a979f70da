#include <gradus/optim/vectors.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/lib/kernels/loop.hpp>

#include <numeric>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/vectors.cpp>
#include <hwy/foreach_target.h>

#include <gradus/optim/fused.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

template <class T>
void blend_row(T* average, const T* x, double beta, int64_t count) {
  for_lanes<T>(count, [&](auto at) HWY_ATTR {
    at.store(average, flush(fma(beta, at.load(average), (1 - beta) * at.load(x))));
  });
}

void blend_range(const Array& average, const Array& x, double beta, int64_t begin, int64_t end) {
  with_real_type(x.dtype(), [&]<class T>(T) {
    blend_row(average.data<T>() + begin, x.data<T>() + begin, beta, end - begin);
  });
}

template <class T>
double dot_row(const T* a, const T* b, int64_t count) {
  constexpr int64_t block = 1024;  // Short enough for sums in T to stay accurate.
  double total = 0;
  for (int64_t first = 0; first < count; first += block) {
    Vec<T> sum;
    for_lanes<T>(std::min(block, count - first),
                 [&](auto at) HWY_ATTR { sum = fma(at.load(a + first), at.load(b + first), sum); });
    total += sum_of_lanes(sum);
  }
  return total;
}

double dot_range(const Array& a, const Array& b, int64_t begin, int64_t end) {
  return with_real_type(
      a.dtype(), [&]<class T>(T) { return dot_row(a.data<T>() + begin, b.data<T>() + begin, end - begin); });
}

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

using namespace kernel;
HWY_EXPORT(blend_range);
HWY_EXPORT(dot_range);

namespace {

/// Calls `f(index, part)` with each parameter's part of `flat`, in that parameter's shape.
template <class F>
void for_each_part(const Parameters& parameters, const Tensor& flat, const F& f) {
  int64_t offset = 0;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    f(i, flat.array().narrow(0, offset, parameters[i].numel()).reshape(parameters[i].shape()));
    offset += parameters[i].numel();
  }
}

}  // namespace

void blend(const Tensor& average, const Tensor& x, double beta) {
  const Array &to = average.mutable_array(), from = x.array().contiguous();
  parallel_ranges(from.numel(), 2, [&](int64_t begin, int64_t end) {
    GRADUS_DISPATCH(blend_range)(to, from, beta, begin, end);
  });
}

double dot(const Tensor& a, const Tensor& b) {
  constexpr int64_t length = 16384;
  const Array left = a.array().contiguous(), right = b.array().contiguous();
  const int64_t pieces = ceil_div(left.numel(), length);
  const pool::Scratch<double> sums(pieces);
  parallel_for(pieces, left.numel(), [&](int64_t piece) {
    sums[piece] =
        GRADUS_DISPATCH(dot_range)(left, right, piece * length, std::min(left.numel(), (piece + 1) * length));
  });
  return std::accumulate(sums.data(), sums.data() + pieces, 0.0);
}

bool has_same_values(const Tensor& a, const Tensor& b) { return all(a == b).item() != 0; }

int64_t total_size(const Parameters& parameters) {
  int64_t size = 0;
  for (const Parameter& parameter : parameters) size += parameter.numel();
  return size;
}

Tensor flat_values(const Parameters& parameters) {
  Tensor flat = empty({total_size(parameters)}, parameters[0].dtype());
  for_each_part(parameters, flat,
                [&](std::size_t i, const Array& part) { copy(part, parameters[i].array()); });
  return flat;
}

Tensor flat_gradient(const Parameters& parameters, std::span<const Tensor> gradients) {
  Tensor flat = empty({total_size(parameters)}, parameters[0].dtype());
  for_each_part(parameters, flat, [&](std::size_t i, const Array& part) {
    gradients[i].defined() ? copy(part, gradients[i].array()) : fill(part, 0);
  });
  return flat;
}

void assign_flat(const Parameters& parameters, const Tensor& values) {
  for_each_part(parameters, values, [&](std::size_t i, const Array& part) {
    if (parameters[i].requires_grad()) copy(parameters[i].mutable_array(), part);
  });
}

}  // namespace gradus::optim
#endif
