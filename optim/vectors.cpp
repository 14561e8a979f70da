// What optimizers do to entire tensors, and lists of them, taken as vectors.
#include <gradus/optim/vectors.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/lib/kernels/loop.hpp>

#include <algorithm>
#include <cmath>

namespace gradus::optim {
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

void scale_(const Tensor& x, double factor) {
  if (std::isnormal(static_cast<float>(factor))) {
    x.mul_(factor);
  } else {
    x.mul_(std::sqrt(factor)).mul_(std::sqrt(factor));
  }
}

double joint_norm(std::span<const Tensor> tensors, double p) {
  if (p == 2) {
    constexpr double min_accurate_sum = 1e-20;  // Squares that underflow in f32 can't matter beside this.
    double squares = 0;
    for (const Tensor& x : tensors) squares += dot(x, x);
    if (squares >= min_accurate_sum && std::isfinite(squares)) return std::sqrt(squares);
  }
  double largest = 0;
  for (const Tensor& x : tensors) {
    const double own = x.numel() > 0 ? amax(abs(x)).item() : 0;
    if (std::isnan(own)) return own;
    largest = std::max(largest, own);
  }
  if (std::isinf(p) || std::isinf(largest) || largest == 0) return largest;
  double powers = 0;
  for (const Tensor& x : tensors) powers += sum(pow(abs(x.to(DType::f64)) / largest, p)).item();
  return largest * std::pow(powers, 1 / p);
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
                [&](std::size_t i, const Array& part) { kernel::copy(part, parameters[i].array()); });
  return flat;
}

Tensor flat_gradient(const Parameters& parameters, std::span<const Tensor> gradients) {
  Tensor flat = empty({total_size(parameters)}, parameters[0].dtype());
  for_each_part(parameters, flat, [&](std::size_t i, const Array& part) {
    gradients[i].defined() ? kernel::copy(part, gradients[i].array()) : kernel::fill(part, 0);
  });
  return flat;
}

void assign_flat(const Parameters& parameters, const Tensor& values) {
  for_each_part(parameters, values, [&](std::size_t i, const Array& part) {
    if (parameters[i].requires_grad()) kernel::copy(parameters[i].mutable_array(), part);
  });
}

}  // namespace gradus::optim
