#pragma once

#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

struct SGDOptions {
  double lr = 1e-3, momentum = 0, dampening = 0, weight_decay = 0;
  bool nesterov = false, maximize = false;

  static constexpr std::string_view name = "SGD";
  void members(Visitor& visit);
  void check() const;
};

/// Gradient descent on whatever batch made the gradient, with PyTorch's momentum:
///
///     g = grad + weight_decay p
///     v = momentum v + (1 - dampening) g        (the first v is g)
///     p -= lr v                                 (Nesterov: p -= lr (g + momentum v))
///
/// Sutskever et al. 2013, "On the importance of initialization and momentum in deep learning".
class SGD final : public OptimizerWith<SGDOptions> {
 public:
  using OptimizerWith::OptimizerWith;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
};

}  // namespace gradus::optim
