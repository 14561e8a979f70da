// Gradient clipping, by norm and by value.
#pragma once

#include <gradus/autograd/parameters.hpp>

namespace gradus::optim {

/// Scales the gradients down so that their joint norm is at most `max_norm`, and returns the norm that they
/// had. If that isn't finite they are left as they are, and the caller can skip the step.
double clip_grad_norm_(const Parameters& parameters, double max_norm, double norm_type = 2);

/// Clamps every element of the gradients to [-clip_value, clip_value].
void clip_grad_value_(const Parameters& parameters, double clip_value);

}  // namespace gradus::optim
