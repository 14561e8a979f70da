// Learning-rate schedules: curves that multiply the rates of an optimizer.
#pragma once

#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

/// Sets the rate of each of an optimizer's groups from the number of times that step() has been called;
/// making a schedule sets the rate of step 0. The optimizer must outlive it. If something else changes a
/// rate, the rest of the curve is scaled alike, so two schedules on one optimizer multiply, also through 0.
class Schedule {
 public:
  struct Point {
    double lr;
    std::optional<double> momentum{};
  };
  /// `base` is the group's initial rate.
  using Curve = std::function<Point(int64_t step, double base)>;

  Schedule(const Schedule&) = default;
  Schedule& operator=(const Schedule&) = default;
  virtual ~Schedule() = default;

  /// Call it after the optimizer's step, or after an epoch: lengths are counted in these calls.
  virtual void step();
  /// Whether it wants step(metric) after each validation, in place of step().
  [[nodiscard]] virtual bool needs_metric() const { return false; }
  virtual void step(double metric);

  [[nodiscard]] int64_t steps() const { return steps_; }
  /// What this schedule alone multiplies the first group's initial rate by after `step` steps; 1 if it
  /// follows a metric. Asking changes nothing.
  [[nodiscard]] double factor_at(int64_t step) const;
  [[nodiscard]] Optimizer& optimizer() const { return *optimizer_; }

  /// The position and the rates. The curve itself is the program's.
  [[nodiscard]] virtual StateDict state_dict() const;
  virtual void load_state_dict(const StateDict& saved);

 protected:
  /// Where a schedule begins when an earlier one has moved the rate. As in PyTorch most go on from there,
  /// though never from a rate of 0.
  enum class Start : std::uint8_t { current_rate, initial_rate };

  /// The derived constructor must call follow().
  explicit Schedule(Optimizer& optimizer) : optimizer_(&optimizer) {}
  /// Each part's curve from its milestone on.
  Schedule(Optimizer& optimizer, const std::vector<Schedule>& parts, const std::vector<int64_t>& milestones);

  /// Sets the rates of step 0. With an empty curve, the rates are left to the derived class.
  void follow(Curve curve, Start start = Start::current_rate);
  /// A group's rate but for the schedules that are at 0, which hold it at 0 for as long as they are.
  [[nodiscard]] double nonzero_lr(std::size_t group) const { return rate_of(group).nonzero; }
  /// Sets that rate, without making it the group's initial one.
  void write_lr(std::size_t group, double lr) const;

 private:
  /// This schedule's part in one group's rate.
  struct Track {
    double base = 0;
    double value = 0;    // The curve's.
    double scale = 1;    // What others have multiplied the rate by.
    double written = 0;  // nonzero_lr() as this schedule left it.

    [[nodiscard]] double nonzero_base() const { return base > 0 ? base : 1; }
    [[nodiscard]] double nonzero_value() const { return value > 0 ? value : nonzero_base(); }
  };

  [[nodiscard]] ScheduledRate& rate_of(std::size_t group) const { return optimizer_->groups_[group].rate; }
  [[nodiscard]] Track new_track(std::size_t group) const;
  void forget_factor(std::size_t group) const;
  void publish_factor(std::size_t group) const;
  void write_rates();

  Optimizer* optimizer_;
  int64_t id_ = optimizer_->schedules_made_++;  // Copies share it.
  Curve curve_;
  std::vector<Track> tracks_;
  int64_t steps_ = 0;
};

struct DecayOptions {
  double gamma = 0.1;
};

/// Multiplies the rate by gamma every `step_size` steps.
struct StepLR : Schedule {
  StepLR(Optimizer& optimizer, int64_t step_size, const DecayOptions& options = {});
};

/// Multiplies the rate by gamma at each milestone.
struct MultiStepLR : Schedule {
  MultiStepLR(Optimizer& optimizer, std::vector<int64_t> milestones, const DecayOptions& options = {});
};

/// Multiplies the rate by gamma at every step.
struct ExponentialLR : Schedule {
  ExponentialLR(Optimizer& optimizer, double gamma);
};

struct CosineAnnealingOptions {
  double eta_min = 0;
};

/// Half a cosine from the rate down to `eta_min` in `t_max` steps. As in PyTorch, it then rises again.
struct CosineAnnealingLR : Schedule {
  CosineAnnealingLR(Optimizer& optimizer, int64_t t_max, const CosineAnnealingOptions& options = {});
};

struct LinearLROptions {
  double start_factor = 1.0 / 3, end_factor = 1;
  int64_t total_iters = 5;
};

/// Multiplies the rate by a factor that moves in a line and then stays: a warm-up.
struct LinearLR : Schedule {
  explicit LinearLR(Optimizer& optimizer, const LinearLROptions& options = {});
};

enum class Anneal : std::uint8_t { cos, linear };

struct OneCycleOptions {
  double pct_start = 0.3;
  Anneal anneal_strategy = Anneal::cos;
  bool cycle_momentum = true;  ///< Moves `beta1`, `momentum` or `beta` against the rate, if there is one.
  double base_momentum = 0.85, max_momentum = 0.95, div_factor = 25, final_div_factor = 1e4;
};

/// Rises from max_lr / div_factor to `max_lr`, then falls to final_div_factor times less than where it began,
/// and stays there. `max_lr` is the first group's peak; the others keep their ratio to it.
struct OneCycleLR : Schedule {
  OneCycleLR(Optimizer& optimizer, double max_lr, int64_t total_steps, const OneCycleOptions& options = {});
};

/// Multiplies the rate by `factor(step)`.
struct LambdaLR : Schedule {
  LambdaLR(Optimizer& optimizer, const std::function<double(int64_t)>& factor);
};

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

/// One schedule after another. Each milestone starts the next one at its step 0.
struct SequentialLR : Schedule {
  SequentialLR(Optimizer& optimizer, const std::vector<Schedule>& schedules,
               const std::vector<int64_t>& milestones)
      : Schedule(optimizer, schedules, milestones) {}
};

}  // namespace gradus::optim
