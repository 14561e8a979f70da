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
  void members(Visitor& visit);
  [[nodiscard]] AdamOptions as_adam() const;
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
