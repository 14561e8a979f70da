#pragma once

#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

struct AdamOptions {
  double lr = 1e-3, beta1 = 0.9, beta2 = 0.999, eps = 1e-8, weight_decay = 0;
  bool amsgrad = false, maximize = false, decoupled_weight_decay = false;
  bool eps_inside_root = false;  ///< The textbook form, sqrt(v' + eps).

  static constexpr std::string_view name = "Adam";
  void members(Visitor& visit);
};

/// Moving averages of the gradient and of its square, corrected for starting at zero:
///
///     g = grad + weight_decay p
///     m = beta1 m + (1 - beta1) g               m' = m / (1 - beta1^t)
///     v = beta2 v + (1 - beta2) g^2             v' = v / (1 - beta2^t)
///     p -= lr m' / (sqrt(v') + eps)
///
/// Kingma and Ba 2015, "Adam: a method for stochastic optimization".
class Adam final : public OptimizerWith<AdamOptions> {
 public:
  using OptimizerWith::OptimizerWith;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const override;
  void update_all(ActiveSlots active) override;
};

namespace detail {

/// Adam's state and update, for the algorithms that build on them. `groups` has each group's options.
Layout adam_layout(bool amsgrad);
void adam_update(ActiveSlots active, std::span<const AdamOptions> groups);

/// The same for groups whose options have an `as_adam()`.
template <class Options>
void update_as_adam(ActiveSlots active, std::span<const Options> groups) {
  pool::Vector<AdamOptions> converted;
  converted.reserve(groups.size());
  for (const Options& options : groups) converted.push_back(options.as_adam());
  adam_update(active, converted);
}

}  // namespace detail
}  // namespace gradus::optim
