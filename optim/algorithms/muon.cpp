// Muon: orthogonalized momentum for the hidden matrices, and AdamW for the rest.
#include <gradus/optim/algorithms/muon.hpp>

#include <gradus/autograd/ops/matmul.hpp>
#include <gradus/optim/sweep.hpp>
#include <gradus/optim/vectors.hpp>

#include <algorithm>
#include <cmath>

namespace gradus::optim {
namespace {

/// F = a + b G + c G^2, for the Gram matrix G of x. The step x = F x is a quintic in the singular values. It
/// is steep at 0, so that small values grow fast, and for that it leaves them between 0.7 and 1.2.
Tensor newton_schulz_factor(const Tensor& gram) {
  constexpr double a = 3.4445, b = -4.7750, c = 2.0315;
  Tensor factor = matmul(gram, gram);
  factor.mul_(c).add_(gram, b);
  Tensor(factor.array().view({factor.size(0)}, {factor.size(0) + 1})).add_(a);
  return factor;
}

/// The product of the factors of several steps. Each next Gram matrix is F G F, so x itself is not needed.
Tensor newton_schulz_product(Tensor gram, int64_t steps) {
  Tensor factor = newton_schulz_factor(gram), product = factor;
  for (int64_t step = 1; step < steps; ++step) {
    gram = matmul(matmul(factor, gram), factor);
    factor = newton_schulz_factor(gram);
    product = matmul(factor, product);
  }
  return product;
}

/// Brings the singular values of `x` near 1.
Tensor orthogonalize(Tensor x, const MuonOptions& o) {
  scale_(x, 1 / std::max(joint_norm({&x, 1}), o.eps));
  const bool tall = x.size(0) > x.size(1);  // Then x^T x is the smaller G, and F multiplies from the right.
  // For an oblong x, steps on G alone are cheaper, but each multiplies G's rounding errors by 12.
  constexpr int64_t max_steps_on_gram = 3;
  const bool oblong = 2 * x.size(tall ? 0 : 1) > 3 * x.size(tall ? 1 : 0);
  const int64_t at_once = oblong ? max_steps_on_gram : 1;
  for (int64_t left = o.ns_steps; left > 0; left -= at_once) {
    const Tensor gram = tall ? matmul(x.transpose(0, 1), x) : matmul(x, x.transpose(0, 1));
    const Tensor product = newton_schulz_product(gram, std::min(left, at_once));
    x = tall ? matmul(x, product) : matmul(product, x);
  }
  return x;
}

void update_matrix(Slot& slot, const MuonOptions& o) {
  const Tensor &p = *slot.parameter, &momentum = slot.state["momentum_buffer"];
  blend(momentum, p.grad(), o.momentum);
  const Tensor direction = momentum.clone();
  if (o.nesterov) blend(direction, p.grad(), o.momentum);

  const Shape matrix{p.size(0), p.numel() / p.size(0)};
  const auto rows = static_cast<double>(matrix[0]), columns = static_cast<double>(matrix[1]);
  constexpr double adamw_rms = 0.2;  // The root mean square of a typical AdamW direction.
  const double scale = o.match_rms_adamw ? adamw_rms * std::sqrt(std::max(rows, columns))
                                         : std::sqrt(std::max(1.0, rows / columns));
  if (o.weight_decay != 0) p.mul_(1 - o.lr * o.weight_decay);
  p.sub_(orthogonalize(direction.reshape(matrix), o).reshape(p.shape()), o.lr * scale);
}

}  // namespace

bool Muon::is_hidden_matrix(const Slot& slot) const {
  const Parameter& p = *slot.parameter;
  if (p.dim() < 2 || p.numel() == 0) return false;
  if (p.role != Role::matrix) return p.role == Role::other && p.name.empty();
  return !options(slot.group).adamw_head || !is_head(slot);
}

Layout Muon::layout_of(const Slot& slot) const {
  return is_hidden_matrix(slot) ? Layout{"momentum_buffer"} : Fused::layout_of(slot);
}

void Muon::update_all(ActiveSlots active) {
  pool::Vector<Slot*> matrices, rest;
  for (Slot* slot : active) (slot->state.tensors().size() == 1 ? matrices : rest).push_back(slot);
  Fused::update_all(rest);
  for_each_matrix(matrices, [&](Slot& slot) { update_matrix(slot, options(slot.group)); });
}

}  // namespace gradus::optim
