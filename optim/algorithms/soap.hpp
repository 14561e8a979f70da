// SOAP: AdamW in the eigenbasis of Shampoo's preconditioner.
#pragma once

#include <gradus/optim/algorithms/adam.hpp>

namespace gradus::optim {

struct SOAPOptions {
  double lr = 3e-3, beta1 = 0.95, beta2 = 0.95, eps = 1e-8, weight_decay = 1e-2;
  int64_t precondition_frequency = 10, max_precondition_dim = 2048;

  static constexpr std::string_view name = "SOAP";
  void members(Visitor& visit) {
    visit_adam_options(*this, visit);
    visit("precondition_frequency", precondition_frequency, positive);
    visit("max_precondition_dim", max_precondition_dim, non_negative);
  }
  [[nodiscard]] AdamOptions as_adam() const {
    return AdamWOptions{lr, beta1, beta2, eps, weight_decay}.as_adam();
  }
};

/// AdamW in the eigenbasis of Shampoo's preconditioner. For a matrix with gradient G:
///
///     U = Adam's direction for the gradient QL^T G QR
///     p -= lr (QL U QR^T + weight_decay p)
///     L = beta2 L + (1 - beta2) G G^T           R = beta2 R + (1 - beta2) G^T G
///
/// A matrix's first step only finds QL and QR, the eigenvectors of L and R. Every `precondition_frequency`
/// steps one power iteration renews them. A side longer than `max_precondition_dim` is not rotated, and
/// neither is a vector. A convolution's weight counts as [out, the rest].
///
/// Vyas et al. 2024, "SOAP: improving and stabilizing Shampoo using Adam".
class SOAP final : public Fused<SOAPOptions> {
 public:
  using Fused::Fused;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
};

}  // namespace gradus::optim
