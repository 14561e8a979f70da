// An LSTM or GRU layer as one input projection and one node for all its steps.
#include <gradus/autograd/ops/nn/recurrent.hpp>

#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/matmul.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/nn/recurrent.hpp>

namespace gradus {

using namespace ops;
using kernel::Cell;

namespace {

// The recurrence is one node, whose result [T + 2, N, H] is T + 1 hidden states and the last cell state.
struct Unrolled {
  const char* op;
  Cell cell;
  bool reverse;
  int64_t steps;

  [[nodiscard]] int64_t first_slot() const { return reverse ? steps : 0; }
  [[nodiscard]] int64_t last_slot() const { return reverse ? 0 : steps; }
  [[nodiscard]] kernel::Recurrence on(const Tensor& gates, const Tensor& states, const Tensor& memory,
                                      const Tensor& weight) const {
    return {cell,           reverse,       gates.array(), states.array().narrow(0, 0, steps + 1),
            memory.array(), weight.array()};
  }
};

void recurrence_backward(const Context& c, const Unrolled& run) {
  autograd::require_first_order(run.op);
  const Tensor &gates = c.saved(0), &states = c.saved(1), g = c.grad().contiguous();
  Tensor d_gates = empty_like(gates), dc = g[run.steps + 1].clone(), dh = empty_like(dc);
  const Tensor d_projection = run.cell == Cell::lstm ? d_gates : empty_like(gates);
  kernel::recurrence_gradient(run.on(gates, states, c.saved(2), c.saved(3)),
                              {d_gates.array(), d_projection.array(), dh.array(), dc.array()}, g.array());
  if (c.needs(3)) {
    const Tensor before = states.slice(0, run.reverse ? 1 : 0).slice(0, 0, run.steps);
    c.send(3, matmul(d_projection.flatten(0, 1).transpose(0, 1), before.transpose(0, 1).flatten(0, 1)));
  }
  c.send(4, d_projection);
  c.send(0, std::move(d_gates));
  c.send(1, std::move(dh));
  c.send(2, std::move(dc));
}

void check_arguments(const char* op, int64_t gates, const Tensor& x, const Tensor& h0, const Tensor& c0,
                     const RecurrentWeights& w) {
  real_dtype(op, {x, h0, c0, w.weight_ih, w.weight_hh, w.bias_ih, w.bias_hh});
  if (w.weight_hh.dim() != 2 || w.weight_ih.dim() != 2 ||
      w.weight_hh.size(0) != gates * w.weight_hh.size(1) || w.weight_ih.size(0) != w.weight_hh.size(0)) {
    fail(op, ": expected weights of shapes [", gates, " H, in] and [", gates, " H, H], got ",
         w.weight_ih.shape(), " and ", w.weight_hh.shape());
  }
  if (x.dim() != 3 || x.size(0) == 0 || x.size(2) != w.weight_ih.size(1)) {
    fail(op, ": expected at least one step of shape [T, N, ", w.weight_ih.size(1), "], got ", x.shape());
  }
  if (w.bias_ih.defined() != w.bias_hh.defined()) fail(op, ": expected both biases or neither");
  check_optional_shape(op, "bias_ih", w.bias_ih, {w.weight_hh.size(0)});
  check_optional_shape(op, "bias_hh", w.bias_hh, {w.weight_hh.size(0)});
  check_optional_shape(op, "h0", h0, {x.size(1), w.weight_hh.size(1)});
  check_optional_shape(op, "c0", c0, {x.size(1), w.weight_hh.size(1)});
}

RecurrentResult recurrent_layer(const char* op, Cell cell, const Tensor& x, const Tensor& h0,
                                const Tensor& c0, const RecurrentWeights& w, Direction direction) {
  check_arguments(op, cell == Cell::lstm ? 4 : 3, x, h0, c0, w);
  const Unrolled run{op, cell, direction == Direction::reverse, x.size(0)};
  // An LSTM's two biases always meet, so one sum serves for both gradients.
  const bool joins_biases = cell == Cell::lstm && w.bias_hh.defined();
  const Tensor bias = joins_biases ? Tensor() : w.bias_hh;
  const Tensor gates =
      linear(x.transpose(0, 1), w.weight_ih, joins_biases ? w.bias_ih + w.bias_hh : w.bias_ih);

  const Tensor states = empty({run.steps + 2, x.size(1), w.weight_hh.size(1)}, x.dtype());
  const Tensor memory = empty(states.shape().with(0, run.steps + 1), x.dtype());
  const auto start = [&](const Tensor& all, const Tensor& initial) {
    const Array slot = all.array().select(0, run.first_slot());
    initial.defined() ? kernel::copy(slot, initial.array()) : kernel::fill(slot, 0);
  };
  start(states, h0);
  start(memory, c0);
  kernel::run_recurrence(run.on(gates, states, memory, w.weight_hh), contiguous_or_none(bias));
  kernel::copy(states.array().select(0, run.steps + 1), memory.array().select(0, run.last_slot()));

  const Tensor all =
      record(op, states, {gates, h0, c0, w.weight_hh, bias}, save(gates, states, memory, w.weight_hh),
             [run](const Context& c) { recurrence_backward(c, run); });
  const int64_t first_output = run.reverse ? 0 : 1;
  // The last states are copies: resetting them must not change the output, nor keeping them hold it.
  return {all.slice(0, first_output, first_output + run.steps), all[run.last_slot()].clone(),
          cell == Cell::lstm ? all[run.steps + 1].clone() : Tensor()};
}

}  // namespace

RecurrentResult lstm(const Tensor& x, const Tensor& h0, const Tensor& c0, const RecurrentWeights& weights,
                     Direction direction) {
  return recurrent_layer("lstm", Cell::lstm, x, h0, c0, weights, direction);
}

RecurrentResult gru(const Tensor& x, const Tensor& h0, const RecurrentWeights& weights, Direction direction) {
  return recurrent_layer("gru", Cell::gru, x, h0, {}, weights, direction);
}

}  // namespace gradus
