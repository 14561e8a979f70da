// What optimizers do to entire tensors, and lists of them, taken as vectors.
#pragma once

#include <gradus/autograd/parameters.hpp>

// The operands have one size and one real type, and nothing is recorded. The SIMD loops are in fused.cpp.
namespace gradus::optim {

/// average = beta average + (1 - beta) x, in one pass and free of denormals. `average` is contiguous.
void blend(const Tensor& average, const Tensor& x, double beta);

/// The same for x^2, kept as Squares (rule_parts.hpp). Returns sqrt(average / bias_correction) + eps.
Tensor blend_squares(const Tensor& average, const Tensor& x, double beta, double eps, double bias_correction);

/// x *= factor, also for a factor that x's type can't hold.
void scale_(const Tensor& x, double factor);

/// The p-norm of all the elements together, also where their powers would overflow or underflow.
double joint_norm(std::span<const Tensor> tensors, double p = 2);

/// The sum of the products, with the same bits at any thread count.
double dot(const Tensor& a, const Tensor& b);

bool has_same_values(const Tensor& a, const Tensor& b);

/// The elements of all parameters in one vector, of the first one's type.
Tensor flat_values(const Parameters& parameters);
/// The same for a list of their gradients, in which an undefined tensor stands for zeros.
Tensor flat_gradient(const Parameters& parameters, std::span<const Tensor> gradients);
/// Copies such a vector into the parameters that are not frozen.
void assign_flat(const Parameters& parameters, const Tensor& values);
int64_t total_size(const Parameters& parameters);

}  // namespace gradus::optim
