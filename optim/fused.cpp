// All of the optimizers' SIMD code: it compiles the update rules for each processor, and runs them.
#include <gradus/optim/fused.hpp>

#include <gradus/autograd/node.hpp>
#include <gradus/lib/kernels/loop.hpp>
#include <gradus/optim/optim.hpp>
#include <gradus/optim/sweep.hpp>
#include <gradus/optim/vectors.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>
#include <type_traits>
#include <utility>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/optim/fused.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/kernel.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::optim::HWY_NAMESPACE {

using namespace kernel::HWY_NAMESPACE;

#include <gradus/optim/rule_parts.hpp>

#include <gradus/optim/algorithms/adadelta_rule.hpp>
#include <gradus/optim/algorithms/adagrad_rule.hpp>
#include <gradus/optim/algorithms/adam_rule.hpp>
#include <gradus/optim/algorithms/lion_rule.hpp>
#include <gradus/optim/algorithms/momentum_rule.hpp>
#include <gradus/optim/algorithms/nadam_rule.hpp>
#include <gradus/optim/algorithms/radam_rule.hpp>
#include <gradus/optim/algorithms/rmsprop_rule.hpp>
#include <gradus/optim/algorithms/schedule_free_rule.hpp>
#include <gradus/optim/algorithms/sgd_rule.hpp>

/// Stands in for a parameter's state, to learn what a rule asks for.
struct LayoutRecorder {
  int64_t step = 1;
  Layout layout{};
  double ignored = 0;

  Moment moment(const char* name, double start = 0) {
    layout.emplace_back(name, start);
    return {};
  }
  double& number(const char* name, double start = 0) {
    layout.push_back(Field::number(name, start));
    return ignored;
  }
};

/// Answers the same requests from a State. They come in the recorded order, so a step looks up no name.
struct StateCursor {
  int64_t step;
  const Tensor* next_tensor;
  double* next_number;

  explicit StateCursor(State& state)
      : step(state.step), next_tensor(state.tensors().data()), next_number(state.numbers().data()) {}
  Moment moment(const char* /*name*/, double /*start*/ = 0) { return {(next_tensor++)->array().data()}; }
  double& number(const char* /*name*/, double /*start*/ = 0) { return *next_number++; }
};

template <class Options>
Layout rule_layout(const Options& options) {
  LayoutRecorder recorder;
  update_rule(options, recorder);
  return std::move(recorder.layout);
}

template <class T, class Rule>
HWY_INLINE void run_rule_on(T* p, const T* g, const Rule& rule, int64_t begin, int64_t end) {
  for_lanes<T>(end - begin, [&](auto at) GRADUS_INLINE_LAMBDA {
    at.offset += begin;
    at.store(p, rule(at.load(p), at.load(g), Moments<T, decltype(at)>{at}));
  });
}

/// Runs a rule on elements [begin, end).
template <class Rule>
HWY_INLINE void run_rule(const Rule& rule, const Array& weights, const Slot& slot, int64_t begin,
                         int64_t end) {
  const Array& gradient = slot.parameter->impl().node->grad.array();
  if (weights.dtype() == DType::f32) {
    run_rule_on(weights.data<float>(), gradient.data<float>(), rule, begin, end);
  } else {
    run_rule_on(weights.data<double>(), gradient.data<double>(), rule, begin, end);
  }
}

/// For long ranges: the stores can't alias a local copy, so its numbers stay in registers.
template <class Rule>
HWY_NOINLINE HWY_FLATTEN void run_copy_of_rule(const Rule& rule, const Array& weights, const Slot& slot,
                                               int64_t begin, int64_t end) {
  run_rule(Rule(rule), weights, slot, begin, end);
}

template <class Options>
HWY_FLATTEN void fused_step(ActiveSlots active, std::span<const Options> groups) {
  const auto rule_for = [groups](Slot& slot) HWY_ATTR {
    StateCursor state(slot.state);
    return update_rule(groups[slot.group], state);
  };
  if (is_small_and_contiguous(active)) {
    for (Slot* slot : active)
      run_rule(rule_for(*slot), slot->parameter->mutable_array(), *slot, 0, slot->parameter->numel());
    return;
  }
  pool::Vector<decltype(rule_for(*active[0]))> rules;
  rules.reserve(active.size());
  for (Slot* slot : active) rules.push_back(rule_for(*slot));
  sweep(active, [&](std::size_t i, const Array& weights, int64_t begin, int64_t end)
                    HWY_ATTR { run_copy_of_rule(rules[i], weights, *active[i], begin, end); });
}

auto fused_steps() {
  return std::tuple(&fused_step<AdadeltaOptions>, &fused_step<AdagradOptions>, &fused_step<AdamOptions>,
                    &fused_step<LionOptions>, &fused_step<MomentumOptions>, &fused_step<NAdamOptions>,
                    &fused_step<RAdamOptions>, &fused_step<RMSpropOptions>,
                    &fused_step<ScheduleFreeAdamWOptions>, &fused_step<SGDOptions>);
}

void blend_range(const Array& average, const Array& x, double beta, int64_t begin, int64_t end) {
  with_real_type(x.dtype(), [&]<class T>(T) HWY_ATTR {
    T* to = average.data<T>() + begin;
    const T* from = x.data<T>() + begin;
    for_lanes<T>(end - begin, [=](auto at) HWY_ATTR {
      const Vec<T> newest = at.load(from);
      at.store(to, flush_average(lerp(at.load(to), newest, 1 - beta), newest));
    });
  });
}

void blend_squares_range(const Array& roots, const Array& average, const Array& x, double beta, double eps,
                         double bias_correction, int64_t begin, int64_t end) {
  const SecondMoment moment{{average.data()}, eps};
  const Root root(eps, false, bias_correction);
  with_real_type(x.dtype(), [&]<class T>(T) HWY_ATTR {
    T* to = roots.data<T>();
    const T* from = x.data<T>();
    for_lanes<T>(end - begin, [=](auto at) HWY_ATTR {
      at.offset += begin;
      at.store(to, root(Moments<T, decltype(at)>{at}.average_square(moment, at.load(from), beta)));
    });
  });
}

double dot_range(const Array& a, const Array& b, int64_t begin, int64_t end) {
  constexpr int64_t block = 1024;  // Short enough for sums in f32 to stay accurate.
  double total = 0;
  with_real_type(a.dtype(), [&]<class T>(T) HWY_ATTR {
    for (int64_t first = begin; first < end; first += block) {
      const T *left = a.data<T>() + first, *right = b.data<T>() + first;
      Vec<T> sum;
      for_lanes<T>(std::min(block, end - first),
                   [&](auto at) HWY_ATTR { sum = fma(at.load(left), at.load(right), sum); });
      total += sum_of_lanes(sum);
    }
  });
  return total;
}

}  // namespace gradus::optim::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::optim {

HWY_EXPORT(fused_steps);
HWY_EXPORT(blend_range);
HWY_EXPORT(blend_squares_range);
HWY_EXPORT(dot_range);

namespace {

template <class Options>
concept RunsAsAdam = requires(const Options& options) { options.as_adam(); };

template <class Options>
void step_groups(ActiveSlots active, std::span<const Options> groups) {
  const auto step =
      cached([] { return std::get<decltype(&step_groups<Options>)>(GRADUS_DISPATCH(fused_steps)()); });
  step(active, groups);
}

}  // namespace

template <class Options>
Layout Fused<Options>::layout_of(const Slot& slot) const {
  if constexpr (RunsAsAdam<Options>) {
    return HWY_NAMESPACE::rule_layout(this->options(slot.group).as_adam());
  } else {
    return HWY_NAMESPACE::rule_layout(this->options(slot.group));
  }
}

template <class Options>
void Fused<Options>::update_all(ActiveSlots active) {
  if constexpr (RunsAsAdam<Options>) {
    pool::Vector<AdamOptions> groups(this->group_count());
    std::ranges::transform(this->group_options(), groups.begin(), &Options::as_adam);
    step_groups<AdamOptions>(active, groups);
  } else {
    step_groups(active, this->group_options());
  }
}

template class Fused<AdadeltaOptions>;
template class Fused<AdagradOptions>;
template class Fused<AdamOptions>;
template class Fused<AdamWOptions>;
template class Fused<AMSGradOptions>;
template class Fused<LionOptions>;
template class Fused<MomentumOptions>;
template class Fused<MuonOptions>;
template class Fused<NAdamOptions>;
template class Fused<RAdamOptions>;
template class Fused<RMSpropOptions>;
template class Fused<ScheduleFreeAdamWOptions>;
template class Fused<SGDOptions>;
template class Fused<SOAPOptions>;

void blend(const Tensor& average, const Tensor& x, double beta) {
  const Array &to = average.mutable_array(), from = x.array().contiguous();
  parallel_ranges(from.numel(), tuning::blend_work, [&](int64_t begin, int64_t end) {
    GRADUS_DISPATCH(blend_range)(to, from, beta, begin, end);
  });
}

Tensor blend_squares(const Tensor& average, const Tensor& x, double beta, double eps,
                     double bias_correction) {
  const Array &to = average.mutable_array(), from = x.array().contiguous(), roots(x.shape(), x.dtype());
  parallel_ranges(from.numel(), tuning::update_work, [&](int64_t begin, int64_t end) {
    GRADUS_DISPATCH(blend_squares_range)(roots, to, from, beta, eps, bias_correction, begin, end);
  });
  return Tensor(roots);
}

double dot(const Tensor& a, const Tensor& b) {
  const Array left = a.array().contiguous(), right = b.array().contiguous();
  const int64_t pieces = ceil_div(left.numel(), tuning::dot_piece);
  const pool::Scratch<double> sums(pieces);
  parallel_for(pieces, left.numel(), [&](int64_t piece) {
    const int64_t begin = piece * tuning::dot_piece, end = std::min(left.numel(), begin + tuning::dot_piece);
    sums[piece] = GRADUS_DISPATCH(dot_range)(left, right, begin, end);
  });
  return std::accumulate(sums.data(), sums.data() + pieces, 0.0);
}

}  // namespace gradus::optim
#endif
