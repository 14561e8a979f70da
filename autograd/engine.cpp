#include <gradus/autograd/engine.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/lib/elementwise.hpp>

#include <algorithm>

namespace gradus::autograd {
namespace {

using std::int32_t;

[[gnu::tls_model("initial-exec")]] constinit thread_local GradientObserver* observer = nullptr;

// Whether the engine may write into a gradient.
bool is_private(const Tensor& g) {
  return g.impl().unique() && g.impl().node == nullptr && g.array().is_exclusive();
}

Tensor private_and_contiguous(Tensor g) {
  return g.is_contiguous() && is_private(g) ? std::move(g) : Tensor(g.array().copy(g.dtype()));
}

void add_in_place(const Tensor& total, const Tensor& g) {
  kernel::apply(kernel::Formula::add, total.mutable_array(), {&total.array(), &g.array()});
}

void accumulate(Tensor& total, Tensor g) {
  if (!total.defined()) {
    total = std::move(g);
    return;
  }
  if (!is_private(total)) std::swap(total, g);
  if (!is_grad_enabled() && is_private(total)) {
    add_in_place(total, g);
  } else {
    total = total + g;
  }
}

Tensor first_gradient(const char* op, const Tensor& output, const Tensor& given) {
  if (!output.requires_grad()) {
    fail(op, ": the tensor depends on nothing that requires a gradient, or was computed under NoGrad");
  }
  if (!given.defined()) {
    if (output.numel() != 1)
      fail(op, ": expected one element or a gradient to start from, got shape ", output.shape());
    Tensor one = empty(output.shape(), output.dtype());
    with_real_type(one.dtype(), [&]<class T>(T) { *one.array().data<T>() = 1; });
    return one;
  }
  if (given.shape() != output.shape() || given.dtype() != output.dtype()) {
    fail(op, ": expected a gradient of ", output.dtype(), " ", output.shape(), ", got ", given.dtype(), " ",
         given.shape());
  }
  return given;
}

}  // namespace

// One walk back through a graph. All its state is here and none in the nodes, so passes may nest, run on
// several threads over shared parameters, and end in an exception.
class Pass {
 public:
  // Plans a pass that stops at `targets` or, if there are none, reaches every leaf.
  Pass(Node& root, TensorList targets) : has_targets_(targets.size() > 0) {
    entries_.reserve(inline_nodes);
    receivers_.reserve(4 * inline_nodes);
    order_.reserve(inline_nodes);
    shallowest_target_ = has_targets_ ? UINT32_MAX : 0;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      entries_[entry_of(*targets[i].node())].is_target = true;
      shallowest_target_ = std::min(shallowest_target_, targets[i].node()->depth);
    }
    root_ = entry_of(root);
    sort_from(root_);
  }

  void run(Tensor gradient, bool retain_graph, bool create_graph) {
    if (spent_ != nullptr) {
      fail(spent_->name, ": an earlier backward pass freed this graph; give that one .retain_graph = true");
    }
    finds_nans_ = detail::modes.anomaly;
    const DetectAnomaly checked_in_send(false);
    const GradMode mode(create_graph);
    entries_[root_].grad = std::move(gradient);
    for (auto index = order_.rbegin(); index != order_.rend(); ++index) {
      Entry& entry = entries_[*index];
      Node& node = *entry.node;
      if (!entry.grad.defined()) continue;
      if (entry.runs) {
        node.call(node.function, Context(*this, node, &receivers_[entry.first_receiver],
                                         entry.is_target ? entry.grad : std::move(entry.grad)));
        // An op that kept nothing, such as a view of a weight, can serve any number of graphs.
        if (!retain_graph && (!node.saved.empty() || node.drop != nullptr || *index == root_)) node.spend();
      } else if (!has_targets_) {
        deliver(node, std::move(entry.grad));
      }
    }
  }

  Tensor& gradient_of(Node& node) { return entries_[entry_of(node)].grad; }

  [[nodiscard]] std::vector<const Node*> leaves() const {
    std::vector<const Node*> found;
    for (const int32_t index : order_) {
      if (entries_[index].node->is_leaf()) found.push_back(entries_[index].node);
    }
    return found;
  }

 private:
  friend class Context;
  static constexpr std::size_t inline_nodes = 16;

  struct Entry {
    Node* node;
    Tensor grad{};
    int32_t first_receiver = -1;  // where its inputs' entries are listed; -1 until it is visited
    int32_t next_input = 0, parent = -1;
    bool is_target = false, runs = false;
  };

  // A few nodes are searched; more go through an open-addressed table.
  int32_t entry_of(Node& node) {
    const auto count = static_cast<int32_t>(entries_.size());
    if (entries_.size() < inline_nodes) {
      for (int32_t i = 0; i < count; ++i) {
        if (entries_[i].node == &node) return i;
      }
    } else {
      if (2 * entries_.size() >= table_.size()) {
        table_.assign(std::max(4 * table_.size(), 16 * inline_nodes), -1);
        for (int32_t i = 0; i < count; ++i) slot_of(*entries_[i].node) = i;
      }
      int32_t& slot = slot_of(node);
      if (slot >= 0) return slot;
      slot = count;
    }
    entries_.push_back({&node});
    return count;
  }

  int32_t& slot_of(const Node& node) {
    for (std::size_t hash = reinterpret_cast<std::uintptr_t>(&node) * 0x9e3779b97f4a7c15U >> 32U;; ++hash) {
      int32_t& slot = table_[hash & (table_.size() - 1)];
      if (slot < 0 || entries_[slot].node == &node) return slot;
    }
  }

  // A depth-first search with no recursion, which lists each wanted node after all of its inputs.
  void sort_from(int32_t current) {
    open(current, -1);
    while (current >= 0) {
      const int32_t deeper = next_to_open(current);
      if (deeper >= 0) {
        open(deeper, std::exchange(current, deeper));
      } else {
        finish(std::exchange(current, entries_[current].parent));
      }
    }
  }

  void open(int32_t index, int32_t parent) {
    Entry& entry = entries_[index];
    entry.first_receiver = static_cast<int32_t>(receivers_.size());
    entry.parent = parent;
    for (std::size_t i = 0; i < entry.node->inputs.size(); ++i) receivers_.push_back(-1);
  }

  // Goes on through a node's inputs, up to one that has not been seen. -1 after the last.
  int32_t next_to_open(int32_t index) {
    const Node& node = *entries_[index].node;
    if (node.depth <= shallowest_target_) return -1;
    for (int32_t i = entries_[index].next_input; i < std::ssize(node.inputs); ++i) {
      if (!node.inputs[i]) continue;
      const int32_t input = entry_of(*node.inputs[i]);
      receivers_[entries_[index].first_receiver + i] = input;
      entries_[index].next_input = i + 1;
      if (entries_[input].first_receiver < 0) return input;
    }
    return -1;
  }

  void finish(int32_t index) {
    Entry& entry = entries_[index];
    entry.runs = !has_targets_ && !entry.node->is_leaf();
    for (int32_t i = 0; has_targets_ && i < entry.next_input; ++i) {
      int32_t& receiver = receivers_[entry.first_receiver + i];
      if (receiver >= 0 && !entries_[receiver].is_target && !entries_[receiver].runs) receiver = -1;
      entry.runs = entry.runs || receiver >= 0;
    }
    if (!has_targets_ || entry.is_target || entry.runs) order_.push_back(index);
    if (entry.runs && entry.node->spent) spent_ = entry.node;
  }

  static void deliver(Node& leaf, Tensor gradient) {
    if (leaf.grad.defined()) {
      add_in_place(leaf.grad, gradient);
    } else {
      leaf.grad = private_and_contiguous(std::move(gradient));
    }
    if (observer != nullptr) observer->on_gradient(leaf);
  }

  pool::Vector<Entry> entries_;
  pool::Vector<int32_t> receivers_, order_, table_;
  const Node* spent_ = nullptr;
  int32_t root_ = 0;
  std::uint32_t shallowest_target_ = 0;  // no node this shallow can lead to a target
  bool has_targets_, finds_nans_ = false;
};

void Context::send(std::size_t i, Tensor gradient) const {
  if (!needs(i) || !gradient.defined()) return;
  const Node& input = *node_.inputs[i];
  const bool fits = gradient.shape() == input.shape;
  if (gradient.dtype() != input.dtype || !(fits || broadcasts_to(input.shape, gradient.shape()))) {
    fail(node_.name, ": the gradient of input ", i, " should be ", input.dtype, " ", input.shape, ", got ",
         gradient.dtype(), " ", gradient.shape());
  }
  if (pass_.finds_nans_ && detail::has_nan(gradient)) {
    fail(node_.name, ": the backward pass yields a NaN in the gradient of input ", i, ", of shape ",
         input.shape);
  }
  accumulate(pass_.entries_[receivers_[i]].grad,
             fits ? std::move(gradient) : sum_to_size(gradient, input.shape));
}

const Tensor& Context::accumulator(std::size_t i) const {
  const Shape& shape = input_shape(i);
  require_first_order(node_.name);
  Tensor& total = pass_.entries_[receivers_[i]].grad;
  if (!total.defined()) total = zeros(shape, node_.inputs[i]->dtype);
  if (!is_private(total)) total = total.clone();
  return total;
}

Tensor Context::reuse_grad() const {
  if (is_private(grad_)) return grad_;
  return grad_.array().repeats_elements() ? empty_like(grad_)
                                          : Tensor(Array(grad_.shape(), grad_.dtype(), grad_.strides()));
}

std::vector<Tensor> grad(const Tensor& output, TensorList inputs, const GradOptions& options) {
  Tensor gradient = first_gradient("grad", output, options.grad_output);
  if (inputs.size() == 0) fail("grad: expected at least one input");
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].requires_grad())
      fail("grad: input ", i, " does not require a gradient; call requires_grad_() on it");
  }
  Pass pass(*output.node(), inputs);
  pass.run(std::move(gradient), options.retain_graph || options.create_graph, options.create_graph);

  std::vector<Tensor> gradients(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Tensor& found = pass.gradient_of(*inputs[i].node());
    if (found.defined()) {
      if (!options.create_graph) found = private_and_contiguous(std::move(found));
      gradients[i] = found;
    } else if (!options.allow_unused) {
      fail("grad: the output does not depend on input ", i,
           "; pass .allow_unused = true if that is expected");
    }
  }
  return gradients;
}

std::vector<const Node*> leaves(const Tensor& output) {
  return output.requires_grad() ? Pass(*output.node(), {}).leaves() : std::vector<const Node*>();
}

GradientObserver::GradientObserver() : previous_(std::exchange(observer, this)) {}

GradientObserver::~GradientObserver() {
  GradientObserver** link = &observer;  // observers need not end in the order they began
  while (*link != nullptr && *link != this) link = &(*link)->previous_;
  if (*link == this) *link = previous_;
}

}  // namespace gradus::autograd

namespace gradus {

void Tensor::backward(BackwardOptions options) const { backward(Tensor(), options); }

void Tensor::backward(const Tensor& gradient, BackwardOptions options) const {
  Tensor first = autograd::first_gradient("backward", *this, gradient);
  autograd::Pass(*node(), {}).run(std::move(first), options.retain_graph, false);
  if (autograd::observer != nullptr) autograd::observer->on_backward_end();
}

}  // namespace gradus
