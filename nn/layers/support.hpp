// What the library's own layers share: checking and printing settings, and making and listing weights.
#pragma once

#include <gradus/autograd/factories.hpp>
#include <gradus/lib/kernels/conv/window.hpp>
#include <gradus/nn/init.hpp>
#include <gradus/nn/module.hpp>

namespace gradus::nn::detail {

/// These return the value if it is allowed.
inline int64_t at_least(int64_t least, const char* layer, const char* setting, int64_t value) {
  if (value < least) fail(layer, ": expected ", setting, " of at least ", least, ", got ", value);
  return value;
}
inline Size2 at_least(int64_t least, const char* layer, const char* setting, Size2 value) {
  return {at_least(least, layer, setting, value.h), at_least(least, layer, setting, value.w)};
}
inline double fraction(const char* layer, const char* setting, double value) {
  if (!(value >= 0 && value <= 1)) fail(layer, ": expected ", setting, " in [0, 1], got ", value);
  return value;
}

/// A parameter drawn from U(-1 / sqrt(fan), 1 / sqrt(fan)).
Tensor uniform_parameter(const Shape& shape, int64_t fan);

/// Lists the two as parameters, so that a plain tensor in the place of an absent one is no silent buffer.
inline void visit_weight_and_bias(Visitor& visit, const Tensor& weight, const Tensor& bias,
                                  Role role = Role::matrix) {
  for (const Tensor* tensor : {&weight, &bias}) {
    if (tensor->defined() && !tensor->impl().is_parameter) tensor->impl().replaced_parameter = true;
  }
  visit("weight", weight, role);
  visit("bias", bias);
}

/// For settings(): ", name=value", or nothing for the default.
template <class T>
std::string unless_default(const std::type_identity_t<T>& default_value, const char* setting,
                           const T& value) {
  if (value == default_value) return {};
  if constexpr (std::same_as<T, bool>) {
    return join(", ", setting, value ? "=true" : "=false");
  } else {
    return join(", ", setting, '=', value);
  }
}

}  // namespace gradus::nn::detail
