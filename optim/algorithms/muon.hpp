// Muon: orthogonalized momentum for the hidden matrices, and AdamW for the rest.
#pragma once

#include <gradus/optim/algorithms/adam.hpp>

namespace gradus::optim {

struct MuonOptions {
  double lr = 1e-3, weight_decay = 0.1, momentum = 0.95;
  bool nesterov = true;
  double eps = 1e-7;
  int64_t ns_steps = 5;
  bool match_rms_adamw = false;  ///< Scale by 0.2 sqrt(max(rows, columns)), so that AdamW's rates carry over.
  bool adamw_head = true;        ///< The last matrix is the model's output layer, and not a hidden one.
  /// AdamW's rate is this times `lr`, so that one schedule drives both.
  double adamw_lr_ratio = 0.15;
  double adamw_beta1 = 0.9, adamw_beta2 = 0.99, adamw_eps = 1e-8, adamw_weight_decay = 0;

  static constexpr std::string_view name = "Muon";
  void members(Visitor& visit) {
    visit("lr", lr, non_negative);
    visit("weight_decay", weight_decay, non_negative);
    visit("momentum", momentum, fraction);
    visit("nesterov", nesterov);
    visit("eps", eps, positive);
    visit("ns_steps", ns_steps, {.low = 0, .high = 99});
    visit("match_rms_adamw", match_rms_adamw);
    visit("adamw_head", adamw_head);
    visit("adamw_lr_ratio", adamw_lr_ratio, non_negative);
    visit("adamw_beta1", adamw_beta1, fraction);
    visit("adamw_beta2", adamw_beta2, fraction);
    visit("adamw_eps", adamw_eps, non_negative);
    visit("adamw_weight_decay", adamw_weight_decay, non_negative);
  }
  [[nodiscard]] AdamOptions as_adam() const {
    return AdamWOptions{lr * adamw_lr_ratio, adamw_beta1, adamw_beta2, adamw_eps, adamw_weight_decay}
        .as_adam();
  }
};

/// Steps along the nearest orthogonal matrix to the momentum, found by Newton-Schulz iteration:
///
///     m = momentum m + (1 - momentum) g
///     u = orthogonalize(momentum m + (1 - momentum) g)          (without Nesterov: of m)
///     p -= lr (sqrt(max(1, rows / columns)) u + weight_decay p)
///
/// That is for hidden matrices: parameters of Role::matrix but the output layer's, and bare tensors of two or
/// more dimensions. A convolution's weight counts as [out, the rest]. Everything else gets AdamW.
///
/// Jordan et al. 2024, "Muon: an optimizer for hidden layers in neural networks".
class Muon final : public Fused<MuonOptions> {
 public:
  using Fused::Fused;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
  [[nodiscard]] bool is_hidden_matrix(const Slot& slot) const;
};

}  // namespace gradus::optim
