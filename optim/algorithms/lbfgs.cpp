// L-BFGS: quasi-Newton steps from a short history, with a line search.
#include <gradus/optim/algorithms/lbfgs.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/optim/line_search.hpp>
#include <gradus/optim/vectors.hpp>

#include <algorithm>
#include <cmath>

namespace gradus::optim {
namespace {

double largest_size(const Tensor& x) { return amax(abs(x)).item(); }

/// The estimate of the inverse Hessian: the latest pairs (s, y), in a ring inside the state.
class InverseHessian {
 public:
  explicit InverseHessian(State& state)
      : s_(state["s"]), y_(state["y"]), curvature_(state["curvature"]), pairs_(state.number("pairs")) {}

  void learn(const Tensor& s, const Tensor& y, double tolerance) {
    constexpr double min_curvature = 1e-10;  // PyTorch's. A tighter tolerance, as for a tiny loss, lowers it.
    const double curvature = dot(s, y);
    if (!(curvature > std::min(min_curvature, tolerance))) return;  // It would make the estimate indefinite.
    ++pairs_;
    s_[row(0)].copy_(s);
    y_[row(0)].copy_(y);
    curvature_[row(0)].fill_(curvature);
  }

  /// -H^-1 gradient, by the two-loop recursion.
  [[nodiscard]] Tensor descent(const Tensor& gradient) const {
    Tensor direction = -gradient;
    pool::Vector<double> alpha;  // From the newest pair to the oldest.
    for (int64_t age = 0; age < s_.size(0) && static_cast<double>(age) < pairs_ && curvature(age) > 0;
         ++age) {
      alpha.push_back(dot(s_[row(age)], direction) / curvature(age));
      direction.sub_(y_[row(age)], alpha.back());
    }
    if (alpha.empty()) return direction;
    const Tensor newest = y_[row(0)];
    const double length = joint_norm({&newest, 1});
    scale_(direction, curvature(0) / length / length);
    for (int64_t age = std::ssize(alpha) - 1; age >= 0; --age) {
      direction.add_(s_[row(age)], alpha[age] - dot(y_[row(age)], direction) / curvature(age));
    }
    return direction;
  }

 private:
  [[nodiscard]] int64_t row(int64_t age) const {
    return Scalar::convert<int64_t>(pairs_ - 1 - static_cast<double>(age)) % s_.size(0);
  }
  [[nodiscard]] double curvature(int64_t age) const { return curvature_[row(age)].item(); }

  const Tensor &s_, &y_, &curvature_;
  double& pairs_;
};

}  // namespace

// The first parameter holds the state of all. Its step counts iterations.
Layout LBFGS::layout_of(const Slot& slot) const {
  if (!slot.parameter->is_same(parameters()[0])) return {};
  const int64_t size = total_size(parameters()), history = options().history_size;
  return {Field::shaped("s", {history, size}),    Field::shaped("y", {history, size}),
          Field::shaped("curvature", {history}),  Field::shaped("last_move", {size}),
          Field::shaped("last_gradient", {size}), Field::number("pairs")};
}

Tensor LBFGS::step(const Closure& closure) {
  const LBFGSOptions o = options();
  const NoGrad no_grad;
  int64_t evaluations_left = o.max_eval > 0 ? o.max_eval : o.max_iter * 5 / 4;
  const auto point_at = [&](const Tensor& loss) {
    --evaluations_left;
    pool::Vector<Tensor> gradients;
    for (const Parameter& p : parameters()) gradients.push_back(p.grad());
    return LinePoint{.loss = loss.item(), .gradient = flat_gradient(parameters(), gradients)};
  };

  Tensor first_loss = evaluate(closure);
  check_step(has_gradient());
  LinePoint here = point_at(first_loss);
  if (here.gradient.numel() == 0) return first_loss;
  lay_out(slots()[0]);
  State& state = slots()[0].state;
  InverseHessian estimate(state);

  for (int64_t iteration = 1; !(largest_size(here.gradient) <= o.tolerance_grad); ++iteration) {
    if (++state.step > 1)
      estimate.learn(state["last_move"], here.gradient - state["last_gradient"], o.tolerance_change);
    state["last_gradient"] = here.gradient;
    const Tensor origin = flat_values(parameters()), direction = estimate.descent(here.gradient);
    const LinePoint start{0, here.loss, dot(here.gradient, direction), here.gradient};
    // With no curvature known yet, the first trial moves the parameters by at most lr in all.
    double distance = state.step > 1 ? o.lr : o.lr * std::min(1.0, 1 / sum(abs(here.gradient)).item());
    state["last_move"] = direction * distance;
    if (start.slope > -o.tolerance_change) break;

    const auto probe = [&](double at) {
      assign_flat(parameters(), origin + direction * at);
      LinePoint point = point_at(evaluate(closure));
      point.distance = at;
      point.slope = dot(point.gradient, direction);
      return point;
    };
    const bool searches = o.line_search && std::isfinite(start.slope) && distance > 0;
    if (searches) {
      const LineSearchLimits limits{std::max<int64_t>(evaluations_left + 1, 2),
                                    o.tolerance_change / largest_size(direction)};
      here = WolfeSearch(probe, start, limits).run(distance);
      distance = here.distance;
      state["last_move"] = direction * distance;
    }
    assign_flat(parameters(), origin + state["last_move"]);
    if (iteration == o.max_iter) break;
    if (!searches) here = probe(distance);
    if (evaluations_left <= 0 || !(largest_size(state["last_move"]) > o.tolerance_change) ||
        std::abs(here.loss - start.loss) < o.tolerance_change) {
      break;
    }
  }
  return first_loss;
}

}  // namespace gradus::optim
