// The optimizers' base classes: parameter groups, options, the step, saving and loading.
#pragma once

#include <gradus/optim/options.hpp>
#include <gradus/optim/state.hpp>

#include <functional>
#include <unordered_map>
#include <unordered_set>

namespace gradus::optim {

/// Computes the loss. It may call backward() itself, as in PyTorch, or leave that to the optimizer.
using Closure = std::function<Tensor()>;

/// A parameter, and what its optimizer keeps for it.
struct Slot {
  const Parameter* parameter;  ///< In the optimizer's list.
  std::size_t group = 0;
  State state{};
  /// What the state was laid out for; nothing once an option has changed.
  std::optional<DType> dtype{};
  Shape shape{};
  bool in_model = false;  ///< Whether a model should still hold the parameter.
};

/// What the schedules of one group share, beside its `lr`. No factor could undo a rate of 0, so the rate is
/// also kept without the factors that are 0.
struct ScheduledRate {
  struct Factor {
    int64_t schedule;  ///< Its id.
    double value;
  };
  double initial = 0;  ///< What the program last gave the group.
  double nonzero = 0;
  pool::Vector<Factor> factors{};  ///< Of the schedules that are running side by side.
};

/// Finds the output layer's matrix among parameters that arrive in any order.
class HeadFinder {
 public:
  void add(const Parameter& parameter);
  /// Null if there is no matrix, or if the output layer is tied to an embedding.
  [[nodiscard]] const TensorImpl* get() const;

 private:
  const TensorImpl *last_listed_ = nullptr, *last_in_model_ = nullptr;
  int64_t last_position_ = -1;
  std::unordered_set<int64_t> positions_;
  bool is_one_model_ = true, is_tied_ = false;
};

/// The slots whose parameters have a gradient in this step.
using ActiveSlots = std::span<Slot* const>;

/// What every optimizer offers, whatever its options. To write one, derive from Algorithm.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// Drops the gradients.
  void zero_grad();
  /// Updates each parameter that has a gradient. It is an Error if the model has replaced one of them, or if
  /// none has a gradient and not all are frozen.
  void step();
  /// Drops the gradients, computes the loss and its gradients, and steps. Returns the loss before the step.
  /// Every optimizer takes this form.
  virtual Tensor step(const Closure& closure);
  /// Whether it takes only that form, as L-BFGS and Newton's method do.
  [[nodiscard]] virtual bool needs_closure() const { return false; }

  /// Schedule-Free trains at one point and is evaluated at another; for the others these do nothing.
  virtual void eval() {}
  virtual void train() {}

  [[nodiscard]] std::string_view name() const { return name_; }
  /// Those of all groups, each once.
  [[nodiscard]] const Parameters& parameters() const { return parameters_; }
  /// What is remembered about one of them; empty before its first step.
  [[nodiscard]] const State& state(const Tensor& parameter) const;

  [[nodiscard]] std::size_t group_count() const { return groups_.size(); }
  /// The group of `parameters()[index]`.
  [[nodiscard]] std::size_t group_of(std::size_t index) const { return slots_.at(index).group; }
  /// A further group, with the options of the first but for `changes`: "lr=0.1,weight_decay=0".
  void add_param_group(const Parameters& parameters, const std::string& changes);

  [[nodiscard]] double lr(std::size_t group = 0) const;
  /// The rate that the program last gave the group, whatever a schedule has made of it.
  [[nodiscard]] double initial_lr(std::size_t group = 0) const;
  /// For all groups, or for one.
  void set_lr(double lr);
  void set_lr(double lr, std::size_t group);

  /// Options by name, with flags as 0 and 1.
  [[nodiscard]] bool has_option(std::string_view option) const;
  [[nodiscard]] double option(std::string_view option, std::size_t group = 0) const;
  void set_option(std::string_view option, double value, std::size_t group = 0);
  /// Sets options from text, "lr=0.1,nesterov=true". After an Error none has changed.
  void configure(std::string_view changes, std::size_t group = 0);
  /// All options in that form.
  [[nodiscard]] std::string settings(std::size_t group = 0) const;

  /// A copy of the options and of all state.
  [[nodiscard]] StateDict state_dict() const;
  /// Copies them back. Anything missing, extra or misshapen is an Error, and then nothing has changed.
  void load_state_dict(const StateDict& saved);

 protected:
  explicit Optimizer(std::string_view name) : name_(name) {}
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;

  [[nodiscard]] virtual Layout layout_of(const Slot& slot) const = 0;
  /// Runs under NoGrad, with each slot's state laid out and its step counted.
  virtual void update_all(ActiveSlots active) = 0;

  [[nodiscard]] std::span<Slot> slots() { return slots_; }
  [[nodiscard]] std::span<const Slot> slots() const { return slots_; }
  /// Brings the state in line with the options and with the parameter's type and shape.
  void lay_out(Slot& slot) const;
  /// The closure's loss, with fresh gradients on the parameters.
  Tensor evaluate(const Closure& closure);
  /// The closure's loss, checked, after dropping the gradients.
  Tensor call(const Closure& closure);
  /// An Error if the step that is about to be taken would leave the model, or part of it, untrained.
  void check_step(bool has_gradient);
  [[nodiscard]] bool has_gradient() const;
  /// Whether requires_grad_(false) has left nothing to train.
  [[nodiscard]] bool is_frozen() const;
  /// Whether this is the last matrix in the model's order, and no embedding is the output layer's matrix.
  [[nodiscard]] bool is_head(const Slot& slot) const { return &slot.parameter->impl() == head_.get(); }

 private:
  template <class>
  friend class OptimizerWith;
  friend class Schedule;

  struct Group {
    std::size_t first_slot;
    ScheduledRate rate{};
  };

  virtual void visit_options(std::size_t group, Visitor& visit) = 0;
  /// The rules that involve several options.
  virtual void check_combination(std::size_t group) const = 0;
  virtual double& lr_field(std::size_t group) = 0;
  /// Cuts the list of options, or fills it up with copies of the first.
  virtual void resize_options(std::size_t count) = 0;

  void add_group(const Parameters& parameters, const std::function<void()>& set_options);
  void check_group(std::size_t group) const;
  [[nodiscard]] Visitor options_of(std::size_t group) const;
  /// Runs `change` and checks the options of groups [first, end); after an Error they are what they were.
  void change_options(std::size_t first, std::size_t end, const std::function<void()>& change);
  void parse_into(std::size_t group, std::string_view changes);

  std::string_view name_;
  std::vector<Slot> slots_;
  Parameters parameters_;
  std::vector<Slot*> active_;  // Room for all, so that a step allocates nothing.
  std::unordered_map<const TensorImpl*, std::size_t> slot_of_;
  std::vector<Group> groups_;
  HeadFinder head_;
  int64_t schedules_made_ = 0;
  bool was_scheduled_ = false;  // The rates may be those that a schedule's steps left.
};

/// An Optimizer with an options struct for each group. The struct has a `double lr` and a
/// `void members(Visitor&)`. It may have a static `name`, and a `void check() const` for rules that involve
/// several options.
template <class OptionsType>
class OptimizerWith : public Optimizer {
 public:
  using Options = OptionsType;

  explicit OptimizerWith(const Parameters& parameters, const Options& options = {})
      : Optimizer(options_name()), options_{options} {
    add_group(parameters, [] {});
  }

  using Optimizer::add_param_group;
  /// A further group with options of its own.
  void add_param_group(const Parameters& parameters, const Options& options) {
    add_group(parameters, [this, options] { options_.back() = options; });
  }

  [[nodiscard]] const Options& options(std::size_t group = 0) const {
    check_group(group);
    return options_[group];
  }
  void set_options(const Options& options, std::size_t group = 0) {
    check_group(group);
    change_options(group, group + 1, [&] { options_[group] = options; });
  }

 protected:
  [[nodiscard]] std::span<const Options> group_options() const { return options_; }

 private:
  static constexpr std::string_view options_name() {
    if constexpr (requires { Options::name; }) return Options::name;
    return "Optimizer";
  }
  void visit_options(std::size_t group, Visitor& visit) final { options_[group].members(visit); }
  void check_combination([[maybe_unused]] std::size_t group) const final {
    if constexpr (requires(const Options& options) { options.check(); }) options_[group].check();
  }
  double& lr_field(std::size_t group) final { return options_[group].lr; }
  void resize_options(std::size_t count) final {
    options_.resize(count, options_.empty() ? Options{} : Options(options_[0]));
  }

  std::vector<Options> options_;
};

/// The base of an optimizer that updates one parameter at a time, in ordinary tensor ops:
///
///     struct SignumOptions {
///       double lr = 0.01, beta = 0.9;
///       void members(optim::Visitor& visit) { visit("lr", lr); visit("beta", beta, optim::fraction); }
///     };
///     struct Signum : optim::Algorithm<SignumOptions> {
///       using Algorithm::Algorithm;
///       optim::Layout layout(const Tensor&, const Options&) const override { return {"average"}; }
///       void update(const Tensor& p, const Tensor& grad, optim::State& state, const Options& o) override {
///         state["average"] = o.beta * state["average"] + (1 - o.beta) * grad;
///         p -= o.lr * sign(state["average"]);
///       }
///     };
template <class OptionsType>
class Algorithm : public OptimizerWith<OptionsType> {
 public:
  using Options = OptionsType;
  using OptimizerWith<Options>::OptimizerWith;

 protected:
  /// What to remember about a parameter; by default, nothing.
  [[nodiscard]] virtual Layout layout(const Tensor& /*parameter*/, const Options& /*options*/) const {
    return {};
  }
  /// Changes the parameter in place. It runs under NoGrad.
  virtual void update(const Tensor& parameter, const Tensor& grad, State& state, const Options& options) = 0;

 private:
  [[nodiscard]] Layout layout_of(const Slot& slot) const final {
    return layout(*slot.parameter, this->group_options()[slot.group]);
  }
  void update_all(ActiveSlots active) final {
    for (Slot* slot : active) {
      update(*slot->parameter, slot->parameter->grad(), slot->state, this->group_options()[slot->group]);
    }
  }
};

}  // namespace gradus::optim
