// What an optimizer remembers about each parameter, and reading it back from a StateDict.
#include <gradus/optim/state.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/math.hpp>

#include <algorithm>
#include <cmath>
#include <set>

namespace gradus::optim {

std::optional<std::size_t> State::position(std::string_view name, bool is_number) const {
  std::size_t index = 0;
  for (const Field& field : layout_) {
    if (field.is_number != is_number) continue;
    if (field.name == name) return index;
    ++index;
  }
  return {};
}

std::size_t State::find(std::string_view name, bool is_number) const {
  if (const auto index = position(name, is_number)) return *index;
  fail("optimizer state: there is no ", is_number ? "number" : "tensor", " '", name,
       "'; the state holds what layout() lists, from the parameter's first step on");
}

void State::conform(Layout layout, const Tensor& parameter) {
  State next;
  next.step = step;
  for (const Field& field : layout) {
    if (field.name == std::string_view("step"))
      fail("optimizer state: the name 'step' is taken by state.step");
    const auto held = position(field.name, field.is_number);
    if (field.is_number) {
      next.numbers_.push_back(held ? numbers_[*held] : field.initial);
      continue;
    }
    const Shape shape = field.shape.value_or(parameter.shape());
    const bool fits = held && tensors_[*held].shape() == shape;
    next.tensors_.push_back(fits ? tensors_[*held].to(parameter.dtype())
                                 : full(shape, field.initial, parameter.dtype()));
  }
  next.layout_ = std::move(layout);
  *this = std::move(next);
}

void State::load(Layout layout, const Tensor& parameter, StateReader& saved, const std::string& prefix) {
  layout_ = std::move(layout);
  tensors_.clear();
  numbers_.clear();
  for (const Field& field : layout_) {
    if (field.is_number) {
      numbers_.push_back(saved.number(prefix + field.name));
    } else {
      const Tensor value = saved.tensor(prefix + field.name, field.shape.value_or(parameter.shape()));
      tensors_.push_back(value.defined() ? Tensor(value.array().copy(parameter.dtype())) : value);
    }
  }
}

void State::save(StateDict& saved, const std::string& prefix) const {
  for (const Field& field : layout_) {
    saved[prefix + field.name] =
        field.is_number ? saved_number(number(field.name)) : (*this)[field.name].detach().clone();
  }
}

Tensor StateReader::tensor(const std::string& name, const Shape& shape) {
  const auto entry = unread_.extract(name);
  if (!entry || !entry.mapped().defined()) {
    faults_.push_back(join("'", name, "' is missing"));
  } else if (entry.mapped().shape() != shape) {
    faults_.push_back(join("'", name, "' has shape ", entry.mapped().shape(), ", not ", shape));
  } else {
    return entry.mapped();
  }
  return {};
}

double StateReader::number(const std::string& name) {
  const Tensor value = tensor(name, {});
  return value.defined() ? value.item() : 0;
}

int64_t StateReader::count(const std::string& name) {
  const double value = number(name);
  if (value >= 0 && value <= 0x1p53 && value == std::trunc(value)) return static_cast<int64_t>(value);
  faults_.push_back(join("'", name, "' is ", value, ", which is not a count"));
  return 0;
}

void StateReader::check() const {
  if (faults_.empty()) return;
  constexpr std::size_t listed = 8;
  std::string text;
  for (std::size_t i = 0; i < std::min(listed, faults_.size()); ++i) text += (i > 0 ? "; " : "") + faults_[i];
  if (faults_.size() > listed) text += join("; and ", faults_.size() - listed, " more");
  fail(owner_, ": the saved state doesn't fit: ", text);
}

void StateReader::finish() {
  for (const auto& entry : unread_) faults_.push_back(join("'", entry.first, "' is not expected"));
  check();
}

void upgrade_state(std::string_view algorithm, const Layout& layout, StateDict& saved,
                   const std::string& prefix) {
  const auto has = [&](const char* name) { return saved.contains(prefix + name); };
  const auto wants = [&](std::string_view name) {
    return std::ranges::any_of(layout, [&](const Field& field) { return field.name == name; });
  };
  if (algorithm == "RMSprop" && has("grad_avg") && has("square_avg")) {
    const Tensor mean_square = saved.extract(prefix + "square_avg").mapped();
    saved[prefix + "grad_var"] =
        maximum(mean_square - square(saved[prefix + "grad_avg"]), zeros_like(mean_square));
  }
  if (algorithm == "SOAP" && has("rotated_avg")) saved[prefix + "gradient_rms"] = saved_number(1);
  if (algorithm == "Muon" && has(wants("exp_avg") ? "momentum_buffer" : "exp_avg")) {
    // The order of the groups had decided which matrix was the head. This one starts afresh.
    for (const char* name :
         {"momentum_buffer", "exp_avg", "exp_avg_sq", "beta1", "beta1_power", "beta2", "beta2_power"})
      saved.erase(prefix + name);
    saved[prefix + "step"] = saved_number(0);
  }
}

Tensor saved_number(double value) { return full({}, value, DType::f64); }

std::vector<std::string> saved_names(const Parameters& parameters) {
  std::vector<std::string> names;
  std::set<std::string_view> taken{""};
  for (const Parameter& parameter : parameters) {
    names.push_back(taken.insert(parameter.name).second ? parameter.name
                                                        : join(parameter.name, '#', names.size()));
  }
  return names;
}

}  // namespace gradus::optim
