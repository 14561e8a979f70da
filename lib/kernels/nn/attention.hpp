// Fused attention, forward and backward.
#pragma once

#include <gradus/lib/core/random.hpp>

namespace gradus::kernel {

/// The arrays have the same leading dimensions, each entry of which is one head, and any strides.
struct Attention {
  Array query, key, value;  ///< [..., L, E], [..., S, E], [..., S, V]
  Array mask;               ///< [..., L, S], added to the scores; may be undefined.
  double scale;
  bool is_causal;
  double dropout_p;
  Generator generator;  ///< The same one gives the same dropout.
};

/// Nothing is empty, and results are dense, with dense rows.
void attend(const Attention& attention, const Array& out);
/// Recomputes the weights, so that the forward pass need keep nothing.
void attend_gradient(const Attention& attention, const Array& d_query, const Array& d_key,
                     const Array& d_value, const Array& d_out);

}  // namespace gradus::kernel
