// The stack of recurrent layers and directions that LSTM and GRU share.
#include <gradus/nn/layers/recurrent.hpp>

#include <gradus/autograd/ops/joining.hpp>
#include <gradus/autograd/ops/sampling.hpp>

namespace gradus::nn::detail {

RecurrentStack::RecurrentStack(Cell cell, int64_t input_size, int64_t hidden_size,
                               const RecurrentOptions& options)
    : cell_(cell), input_size_(input_size), hidden_size_(hidden_size), options_(options) {
  const char* name = cell == Cell::lstm ? "LSTM" : "GRU";
  at_least(1, name, "input_size", input_size);
  at_least(1, name, "hidden_size", hidden_size);
  at_least(1, name, "num_layers", options.num_layers);
  fraction(name, "dropout", options.dropout);

  const int64_t gates = Shape{cell == Cell::lstm ? 4 : 3, hidden_size}.numel();
  for (int64_t i = 0; i / directions() < options.num_layers; ++i) {
    const int64_t inputs = i < directions() ? input_size : directions() * hidden_size;
    RecurrentWeights& weights = weights_.emplace_back();
    weights.weight_ih = uniform_parameter({gates, inputs}, hidden_size);
    weights.weight_hh = uniform_parameter({gates, hidden_size}, hidden_size);
    if (!options.bias) continue;
    weights.bias_ih = uniform_parameter({gates}, hidden_size);
    weights.bias_hh = uniform_parameter({gates}, hidden_size);
  }
}

RecurrentResult RecurrentStack::run(const Tensor& x, const Tensor& h0, const Tensor& c0,
                                    const Module& layer) const {
  check_not_moved(layer);
  if ((x.dim() != 2 && x.dim() != 3) || x.size(-1) != input_size_) {
    fail("expected ", options_.batch_first ? "[N, T, " : "[T, N, ", input_size_, "] or [T, ", input_size_,
         "], got shape ", x.shape());
  }
  const bool batched = x.dim() == 3;
  Tensor sequence = !batched ? x.unsqueeze(1) : options_.batch_first ? x.transpose(0, 1) : x;  // [T, N, in]

  const int64_t count = std::ssize(weights_), batch = sequence.size(1);
  const Shape state_shape = batched ? Shape{count, batch, hidden_size_} : Shape{count, hidden_size_};
  const auto initial = [&](const Tensor& state, int64_t i) {
    if (!state.defined()) return Tensor();
    if (state.shape() != state_shape)
      fail("expected a state of shape ", state_shape, ", got ", state.shape());
    return state[i].reshape({batch, hidden_size_});
  };

  Tensors last_h, last_c, outputs;
  for (int64_t i = 0; i < count; ++i) {
    const Direction direction = outputs.empty() ? Direction::forward : Direction::reverse;
    const auto [output, h, c] = cell_ == Cell::lstm
                                    ? lstm(sequence, initial(h0, i), initial(c0, i), weights_[i], direction)
                                    : gru(sequence, initial(h0, i), weights_[i], direction);
    outputs.push_back(output);
    last_h.push_back(h);
    if (c.defined()) last_c.push_back(c);
    if (std::ssize(outputs) < directions()) continue;

    sequence = options_.bidirectional ? cat(outputs, 2) : output;
    if (i + 1 < count && options_.dropout > 0)
      sequence = dropout(sequence, options_.dropout, layer.is_training());
    outputs.clear();
  }

  const auto final_state = [&](const Tensors& states) {
    return states.empty() ? Tensor() : (count == 1 ? states[0] : stack(states)).reshape(state_shape);
  };
  if (batched && options_.batch_first) sequence = sequence.transpose(0, 1);
  return {batched ? sequence : sequence.squeeze(1), final_state(last_h), final_state(last_c)};
}

void RecurrentStack::members(Visitor& visit) const {
  for (int64_t i = 0; i < std::ssize(weights_); ++i) {
    const std::string suffix = join("_l", i / directions(), i % directions() == 1 ? "_reverse" : "");
    visit("weight_ih" + suffix, weights_[i].weight_ih, Role::matrix);
    visit("weight_hh" + suffix, weights_[i].weight_hh, Role::matrix);
    visit("bias_ih" + suffix, weights_[i].bias_ih);
    visit("bias_hh" + suffix, weights_[i].bias_hh);
  }
}

std::string RecurrentStack::settings() const {
  return join(input_size_, ", ", hidden_size_, unless_default(1, "num_layers", options_.num_layers),
              unless_default(true, "bias", options_.bias),
              unless_default(false, "batch_first", options_.batch_first),
              unless_default(0, "dropout", options_.dropout),
              unless_default(false, "bidirectional", options_.bidirectional));
}

}  // namespace gradus::nn::detail
