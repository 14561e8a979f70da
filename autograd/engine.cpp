#include <gradus/autograd/engine.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/lib/kernels/elementwise.hpp>

#include <algorithm>

namespace gradus::autograd {
namespace {

using std::int32_t;

[[gnu::tls_model("initial-exec")]] constinit thread_local GradientObserver* observer = nullptr;

// Whether the engine may write into a gradient.
[[gnu::always_inline]] inline bool is_private(const Tensor& g) {
  return g.impl().unique() && g.impl().node == nullptr && g.array().is_exclusive();
}

[[gnu::always_inline]] inline void make_private_and_contiguous(Tensor& g) {
  if (!g.is_contiguous() || !is_private(g)) [[unlikely]]
    g = Tensor(g.array().copy(g.dtype()));
}

void add_in_place(const Tensor& total, const Tensor& g) {
  kernel::apply(kernel::Formula::add, total.mutable_array(), {&total.array(), &g.array()});
}

[[gnu::noinline]] void accumulate(Tensor& total, Tensor g) {
  if (!is_private(total)) std::swap(total, g);
  if (!is_grad_enabled() && is_private(total)) {
    add_in_place(total, g);
  } else {
    total = total + g;
  }
}

// Checks the gradient that `node` made for input i, and undoes a broadcast.
[[gnu::noinline]] void fit_gradient(const Node& node, std::size_t i, Tensor& gradient, bool finds_nans) {
  const Node& input = *node.inputs[i];
  if (gradient.dtype() != input.dtype || !broadcasts_to(input.shape, gradient.shape())) {
    fail(node.name, ": the gradient of input ", i, " should be ", input.dtype, " ", input.shape, ", got ",
         gradient.dtype(), " ", gradient.shape());
  }
  if (finds_nans && detail::has_nan(gradient)) {
    fail(node.name, ": the backward pass yields a NaN in the gradient of input ", i, ", of shape ",
         input.shape);
  }
  if (gradient.shape() != input.shape) gradient = sum_to_size(gradient, input.shape);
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

// One walk back through a graph. A node is deeper than its inputs, so taking the deepest waiting node first
// runs each after all that use it, with no sorting beforehand. All state is here and none in the nodes, so
// passes may nest and may run on several threads over shared parameters.
class Pass {
 public:
  Pass() {
    entries_.reserve(searched_entries);
    waiting_.reserve(searched_entries);
  }

  // Adds to every leaf's gradient. Unless somebody is watching, an exception leaves them as they were.
  void backward(Node& root, Tensor gradient, bool retain_graph) {
    counts_uses_ = observer != nullptr;
    if (counts_uses_) survey(root, 0);
    run(root, std::move(gradient), retain_graph, false);
    for (Entry& entry : entries_) deliver(entry);
  }

  // Runs only the nodes between the root and the targets, whose gradients it keeps.
  void differentiate(Node& root, Tensor gradient, TensorList targets, const GradOptions& options) {
    has_targets_ = true;
    std::uint32_t shallowest = UINT32_MAX;
    for (std::size_t i = 0; i < targets.size(); ++i)
      shallowest = std::min(shallowest, targets[i].node()->depth);
    survey(root, shallowest);
    pool::Vector<Node*> upwards;
    for (const Entry& entry : entries_) {
      if (entry.node->depth > shallowest) upwards.push_back(entry.node);
    }
    std::sort(upwards.begin(), upwards.end(),
              [](const Node* a, const Node* b) { return a->depth < b->depth; });
    for (std::size_t i = 0; i < targets.size(); ++i) entry_of(*targets[i].node()).is_target = true;
    for (Node* node : upwards) {
      const auto is_wanted = [this](const Ref<Node>& input) { return input && wants(*input); };
      entry_of(*node).leads_to_target = std::any_of(node->inputs.begin(), node->inputs.end(), is_wanted);
    }
    run(root, std::move(gradient), options.retain_graph || options.create_graph, options.create_graph);
  }

  Tensor& gradient_of(Node& node) { return entry_of(node).grad; }

  std::vector<const Node*> leaves(Node& root) {
    survey(root, 0);
    std::vector<const Node*> found;
    for (const Entry& entry : entries_) {
      if (entry.node->is_leaf()) found.push_back(entry.node);
    }
    return found;
  }

 private:
  friend class Context;
  static constexpr std::size_t searched_entries = 16;  // more go through a hash table

  struct Entry {
    Node* node;
    Tensor grad{};
    int32_t uses = 0;  // by nodes that have yet to run; counted by survey()
    bool is_target = false, leads_to_target = false;
  };

  // Enters every node that `root` depends on, going no further than nodes of depth `floor`.
  [[gnu::noinline]] void survey(Node& root, std::uint32_t floor) {
    entry_of(root);
    for (std::size_t next = 0; next < entries_.size(); ++next) {
      const Node& node = *entries_[next].node;
      for (std::size_t i = 0; node.depth > floor && i < node.inputs.size(); ++i) {
        if (node.inputs[i]) ++entry_of(*node.inputs[i]).uses;
      }
    }
  }

  [[gnu::always_inline]] void run(Node& root, Tensor gradient, bool retain_graph, bool create_graph) {
    finds_nans_ = detail::modes.anomaly;
    const DetectAnomaly checked_in_send(false);
    const GradMode mode(create_graph);
    total_for(root) = std::move(gradient);
    while (!waiting_.empty()) {
      if (waiting_.size() > 1) std::pop_heap(waiting_.begin(), waiting_.end());
      Entry& entry = entries_[waiting_.back() & UINT32_MAX];
      waiting_.pop_back();
      Node& node = *entry.node;
      if (node.spent)
        fail(node.name, ": an earlier backward pass freed this graph; give that one .retain_graph = true");
      node.call(node.function,
                Context(*this, node, has_targets_, entry.is_target ? entry.grad : std::move(entry.grad)));
      // An op that kept nothing, such as a view of a weight, can serve any number of graphs.
      if (!retain_graph && (!node.saved.empty() || node.drop != nullptr || &node == &root)) node.spend();
      for (std::size_t i = 0; counts_uses_ && i < node.inputs.size(); ++i) {
        if (node.inputs[i] && --entry_of(*node.inputs[i]).uses == 0) deliver(entry_of(*node.inputs[i]));
      }
    }
  }

  // The node's gradient so far. A node waits to run from its first gradient on, which the caller must store.
  [[gnu::always_inline]] Tensor& total_for(Node& node) {
    Entry& entry = entry_of(node);
    if (!entry.grad.defined() && (has_targets_ ? entry.leads_to_target : !node.is_leaf())) {
      waiting_.push_back(std::uint64_t{node.depth} << 32U | (&entry - entries_.data()));
      if (waiting_.size() > 1) std::push_heap(waiting_.begin(), waiting_.end());
    }
    return entry.grad;
  }

  bool wants(Node& node) {
    const Entry& entry = entry_of(node);
    return entry.is_target || entry.leads_to_target;
  }

  [[gnu::always_inline]] Entry& entry_of(Node& node) {
    if (entries_.size() >= searched_entries) return hashed_entry_of(node);
    for (Entry& entry : entries_) {
      if (entry.node == &node) return entry;
    }
    return entries_.emplace_back(Entry{&node});
  }

  [[gnu::noinline]] Entry& hashed_entry_of(Node& node) {
    const auto count = static_cast<int32_t>(entries_.size());
    if (2 * entries_.size() >= table_.size()) {
      table_.assign(std::max(4 * table_.size(), 16 * searched_entries), -1);
      for (int32_t i = 0; i < count; ++i) slot_of(*entries_[i].node) = i;
    }
    int32_t& slot = slot_of(node);
    if (slot >= 0) return entries_[slot];
    entries_.push_back({&node});
    return entries_[slot = count];
  }

  int32_t& slot_of(const Node& node) {
    for (std::size_t hash = reinterpret_cast<std::uintptr_t>(&node) * 0x9e3779b97f4a7c15U >> 32U;; ++hash) {
      int32_t& slot = table_[hash & (table_.size() - 1)];
      if (slot < 0 || entries_[slot].node == &node) return slot;
    }
  }

  [[gnu::always_inline]] static void deliver(Entry& entry) {
    Node& leaf = *entry.node;
    if (!leaf.is_leaf() || !entry.grad.defined()) return;
    if (leaf.grad.defined()) {
      add_in_place(leaf.grad, std::exchange(entry.grad, {}));
    } else {
      make_private_and_contiguous(entry.grad);
      leaf.grad = std::move(entry.grad);
    }
    if (observer != nullptr) observer->on_gradient(leaf);
  }

  pool::Vector<Entry> entries_;
  pool::Vector<std::uint64_t> waiting_;  // a heap; each holds a depth and, below it, an entry's number
  pool::Vector<int32_t> table_;
  bool has_targets_ = false, counts_uses_ = false, finds_nans_ = false;
};

bool Context::leads_to_target(std::size_t i) const { return pass_.wants(*node_.inputs[i]); }

void Context::send(std::size_t i, Tensor gradient) const {
  if (!needs(i) || !gradient.defined()) return;
  Node& input = *node_.inputs[i];
  if (gradient.dtype() != input.dtype || gradient.shape() != input.shape || pass_.finds_nans_) [[unlikely]] {
    fit_gradient(node_, i, gradient, pass_.finds_nans_);
  }
  Tensor& total = pass_.total_for(input);
  if (total.defined()) return accumulate(total, std::move(gradient));
  total = std::move(gradient);
}

bool Context::has_gradient(std::size_t i) const {
  return needs(i) && pass_.gradient_of(*node_.inputs[i]).defined();
}

Tensor Context::accumulator(std::size_t i) const {
  const Shape& shape = input_shape(i);
  require_first_order(node_.name);
  Tensor& total = pass_.total_for(*node_.inputs[i]);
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
  Pass pass;
  pass.differentiate(*output.node(), std::move(gradient), inputs, options);

  std::vector<Tensor> gradients(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    Tensor& found = pass.gradient_of(*inputs[i].node());
    if (found.defined()) {
      if (!options.create_graph) make_private_and_contiguous(found);
      gradients[i] = found;
    } else if (!options.allow_unused) {
      fail("grad: the output does not depend on input ", i,
           "; pass .allow_unused = true if that is expected");
    }
  }
  return gradients;
}

std::vector<const Node*> leaves(const Tensor& output) {
  return output.requires_grad() ? Pass().leaves(*output.node()) : std::vector<const Node*>();
}

GradientObserver::GradientObserver() : previous_(std::exchange(observer, this)) {}

GradientObserver::~GradientObserver() {
  GradientObserver** link = &observer;  // observers need not end in the order they began
  while (*link != nullptr && *link != this) link = &(*link)->previous_;
  if (*link == this) *link = previous_;
}

}  // namespace gradus::autograd

namespace gradus {

[[gnu::flatten]] void Tensor::backward(const Tensor& gradient, BackwardOptions options) const {
  Tensor first = autograd::first_gradient("backward", *this, gradient);
  autograd::Pass().backward(*node(), std::move(first), options.retain_graph);
}

}  // namespace gradus
