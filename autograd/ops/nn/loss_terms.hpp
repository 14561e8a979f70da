// What the losses with one term for each element share.
#pragma once

#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/nn/loss.hpp>
#include <gradus/autograd/ops/nn/loss_observer.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/ops/support.hpp>

namespace gradus::ops {

inline Tensor reduce_terms(const Tensor& terms, Reduction reduction) {
  if (reduction == Reduction::none) return terms;
  return reduction == Reduction::sum ? observed_sum(sum(terms)) : mean(terms);
}

}  // namespace gradus::ops
