// Charging a thread's time to the ops, layers and scopes that it passes through.
#include <gradus/autograd/profiler/log.hpp>
#include <gradus/lib/runtime/system.hpp>

namespace gradus {
namespace {

struct Flops {
  double forward = 0, backward = 0;
};

// Two for each multiply-add. A product's gradient is another like it for each factor that wants one.
Flops flops_of(std::string_view op, const Tensor& output, autograd::TensorList in) {
  const auto count = [](const Tensor& x) { return static_cast<double>(x.numel()); };
  const auto filter = [&](const Tensor& weight) { return count(weight) / weight.size(0); };
  const auto product = [&](double multiply_adds) {
    return Flops{2 * multiply_adds, 2 * multiply_adds * (in[0].requires_grad() + in[1].requires_grad())};
  };
  const auto fused = [](double multiply_adds) { return Flops{2 * multiply_adds, 4 * multiply_adds}; };
  if (output.numel() == 0) return {};
  if (in.size() >= 2 && (op == "linear" || op == "matmul") && in[0].dim() > 0)
    return product(count(output) * in[0].size(-1));
  if (in.size() == 3 && op == "conv2d") return product(count(output) * filter(in[1]));
  if (in.size() == 3 && op == "conv_transpose2d") return product(count(in[0]) * filter(in[1]));
  if (in.size() == 3 && op == "scaled_dot_product_attention")
    return fused((count(in[0]) + count(output)) * in[1].size(-2));
  if (in.size() == 5 && (op == "lstm" || op == "gru")) return fused(count(in[0]) * output.size(-1));
  return {};
}

}  // namespace

Profiler::Row& Profiler::Log::row_for(const std::string& op) {
  const std::string layer = layers.empty() ? "" : paths[layers.back().layer];
  return rows.try_emplace({layer, op}, Row{layer, op}).first->second;
}

// The time that the profiler itself takes is charged to nothing.
void Profiler::Log::charge(const Charge& what, double now) {
  Cost& cost = what.is_backward ? what.row->backward : what.row->forward;
  ++cost.calls;
  cost.seconds += now - last;
  cost.flops += what.flops;
  if (events.size() < max_events && what.row->op != between_ops)
    events.push_back({what.row, what.is_backward, last, now - last});
  last = os::seconds();
}

void Profiler::Log::charge_gap() {
  const double now = os::seconds();
  if (open_scopes == 0) charge({&row_for(between_ops)}, now);
}

Profiler::Profiler() : log_(std::make_unique<Log>()) {
  if (current() != nullptr) fail("Profiler: this thread has one already");
  autograd::detail::modes.profiler = this;
  log_->start = log_->last = os::seconds();
}

Profiler::~Profiler() {
  if (current() == this) autograd::detail::modes.profiler = nullptr;
}

void Profiler::end_op(const char* name, const Tensor& output, autograd::TensorList inputs,
                      const autograd::Node* node) {
  const double now = os::seconds();
  const bool is_in_scope = log_->open_scopes > 0;
  if (is_in_scope && node == nullptr) return;
  Row& row = log_->row_for(name);
  const Flops flops = flops_of(name, output, inputs);
  if (node != nullptr) log_->backward_charges[node] = {&row, true, flops.backward};
  if (!is_in_scope) log_->charge({&row, false, flops.forward}, now);
}

bool Profiler::knows_path(const void* layer) const {
  return !log_->layers.empty() && log_->paths.contains(layer);
}

void Profiler::set_path(const void* layer, std::string path) { log_->paths[layer] = std::move(path); }

void Profiler::enter_layer(const void* layer) {
  log_->charge_gap();
  log_->layers.push_back({layer, log_->last});
}

void Profiler::leave_layer() {
  log_->charge_gap();
  const double start = log_->layers.back().start;
  if (log_->open_scopes == 0 && log_->events.size() < Log::max_events)
    log_->events.push_back({&log_->row_for(Log::between_ops), false, start, log_->last - start});
  log_->layers.pop_back();
}

void Profiler::open_scope(const char* name, const autograd::Node* backward_of) {
  log_->charge_gap();
  if (log_->open_scopes++ > 0) return;
  // A graph from before the Profiler has no layers.
  const auto known = log_->backward_charges.find(backward_of);
  log_->scope = known != log_->backward_charges.end()
                    ? known->second
                    : Log::Charge{&log_->row_for(name), backward_of != nullptr};
}

void Profiler::close_scope() {
  if (--log_->open_scopes == 0) log_->charge(log_->scope, os::seconds());
}

}  // namespace gradus
