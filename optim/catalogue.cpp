// Optimizers by name, with their options as text.
#include <gradus/optim/catalogue.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/lib/io/text.hpp>
#include <gradus/lib/runtime/system.hpp>
#include <gradus/optim/optim.hpp>

#include <algorithm>

namespace gradus::optim {
namespace {

std::vector<Entry> built_in_entries() {
  return {
      entry_for<SGD>("gd", "gradient descent: plain steps on all the rows",
                     {.typical_lr = 0.1, .full_batch = true}),
      entry_for<SGD>("sgd", "stochastic gradient descent, with PyTorch's momentum as an option",
                     {.typical_lr = 0.05}),
      entry_for<SGD>("minibatch", "the same update on a few rows at a time", {.typical_lr = 0.05}),
      entry_for<Momentum>("momentum", "steps along a moving average of the gradient", {.typical_lr = 0.1}),
      entry_for<Adagrad>("adagrad", "divides by the root of the summed squared gradients",
                         {.typical_lr = 0.05}),
      entry_for<RMSprop>("rmsprop", "divides by the gradient's recent root mean square",
                         {.typical_lr = 0.003}),
      entry_for<Adadelta>("adadelta", "sizes each step by the earlier ones"),
      entry_for<Adam>("adam", "momentum and RMSProp, corrected for their start at zero",
                      {.typical_lr = 0.01}),
      entry_for<AdamW>("adamw", "Adam with decoupled weight decay", {.typical_lr = 0.01}),
      entry_for<AMSGrad>("amsgrad", "Adam with a second moment that never falls", {.typical_lr = 0.01}),
      entry_for<NAdam>("nadam", "Adam with Nesterov's look-ahead", {.typical_lr = 0.01}),
      entry_for<RAdam>("radam", "Adam with a warm-up of its own", {.typical_lr = 0.01}),
      entry_for<Lion>("lion", "steps by the sign of the momentum", {.typical_lr = 0.003}),
      entry_for<ScheduleFreeAdamW>("schedule-free", "AdamW that averages in place of a schedule",
                                   {.typical_lr = 0.02}),
      entry_for<Muon>("muon", "orthogonalized momentum for hidden matrices, AdamW for the rest",
                      {.typical_lr = 0.02}),
      entry_for<SOAP>("soap", "AdamW in the eigenbasis of Shampoo's preconditioner", {.typical_lr = 0.01}),
      entry_for<LBFGS>("lbfgs", "quasi-Newton steps with a line search", {.full_batch = true}),
      entry_for<Newton>("newton", "steps by the exact Hessian, for small problems", {.full_batch = true}),
  };
}

/// Use it under os::GlobalLock.
std::vector<Entry>& registry() {
  static std::vector<Entry> entries = built_in_entries();
  return entries;
}

/// Lower case, with '_' as '-'.
std::string spelled_plainly(std::string_view name) {
  std::string plain(name);
  for (char& c : plain) c = c == '_' ? '-' : c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return plain;
}

const Entry* entry_named(const std::vector<Entry>& entries, std::string_view name) {
  const auto found = std::ranges::find(entries, spelled_plainly(name),
                                       [](const Entry& entry) { return spelled_plainly(entry.name); });
  return found == entries.end() ? nullptr : &*found;
}

}  // namespace

std::vector<Entry> catalogue() {
  const os::GlobalLock lock;
  return registry();
}

bool add_to_catalogue(Entry entry) {
  if (entry.name.empty() ||
      entry.name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string::npos) {
    fail("add_to_catalogue: a name is lower-case letters, digits, '-' and '_', got '", entry.name, "'");
  }
  if (entry.make == nullptr) fail("add_to_catalogue: '", entry.name, "' has no function that makes it");
  non_negative.check("add_to_catalogue", "typical_lr", entry.usage.typical_lr);
  const os::GlobalLock lock;
  if (entry_named(registry(), entry.name) != nullptr) fail("add_to_catalogue: '", entry.name, "' is taken");
  registry().push_back(std::move(entry));
  return true;
}

bool Spec::sets(std::string_view option) const {
  return std::ranges::any_of(split_assignments(entry.name, changes),
                             [&](const Assignment& given) { return given.name == option; });
}

std::unique_ptr<Optimizer> Spec::make(const Parameters& parameters) const {
  if (entry.make == nullptr) fail("optimizer: the Spec is empty; get one from parse_spec");
  std::unique_ptr<Optimizer> optimizer = entry.make(parameters);
  optimizer->configure(changes);
  return optimizer;
}

Spec parse_spec(std::string_view text) {
  const std::size_t colon = text.find(':');
  const std::string_view name = trimmed(text.substr(0, colon));
  const std::vector<Entry> entries = catalogue();
  const Entry* entry = entry_named(entries, name);
  if (entry == nullptr) {
    const std::string names = all_names(entries, [](const auto& known) { return known.name; });
    fail("unknown optimizer '", name, "'; write NAME or NAME:option=value,... with one of ", names);
  }
  Spec spec{*entry, std::string(colon == std::string_view::npos ? "" : text.substr(colon + 1))};
  static_cast<void>(spec.make({zeros({1, 1})}));  // Only an optimizer knows its options.
  return spec;
}

std::unique_ptr<Optimizer> make(std::string_view spec, const Parameters& parameters) {
  return parse_spec(spec).make(parameters);
}

}  // namespace gradus::optim
