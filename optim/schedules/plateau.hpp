// The schedule that lowers the rate when a metric stops improving.
#pragma once

#include <gradus/optim/schedules/schedule.hpp>

namespace gradus::optim {

enum class Goal : std::uint8_t { min, max };
enum class Threshold : std::uint8_t { rel, abs };

struct PlateauOptions {
  Goal mode = Goal::min;
  double factor = 0.1;
  int64_t patience = 10;
  double threshold = 1e-4;  ///< A smaller gain is none.
  Threshold threshold_mode = Threshold::rel;
  int64_t cooldown = 0;
  double min_lr = 0, eps = 1e-8;
};

/// Multiplies the rate by `factor` once a metric has not improved for more than `patience` steps.
class ReduceLROnPlateau : public Schedule {
 public:
  explicit ReduceLROnPlateau(Optimizer& optimizer, const PlateauOptions& options = {});

  [[nodiscard]] bool needs_metric() const override { return true; }
  void step(double metric) override;
  /// An Error: it needs the metric.
  void step() override;

  [[nodiscard]] StateDict state_dict() const override;
  void load_state_dict(const StateDict& saved) override;

 private:
  [[nodiscard]] bool improves(double metric) const;

  PlateauOptions options_;
  double best_;
  int64_t bad_steps_ = 0, cooldown_left_ = 0;
};

}  // namespace gradus::optim
