// LSTM and GRU.
#pragma once

#include <gradus/autograd/ops/nn/recurrent.hpp>
#include <gradus/nn/layers/built_in.hpp>

// Both layers take [T, N, input_size], or [N, T, input_size] with batch_first, or [T, input_size]. With D = 2
// if bidirectional and 1 if not, the output has D * hidden_size features, and each state is
// [D * num_layers, N, hidden_size] (without N if the input has none).
namespace gradus::nn {

struct RecurrentOptions {
  int64_t num_layers = 1;
  bool bias = true, batch_first = false;
  double dropout = 0;  ///< Between the layers.
  bool bidirectional = false;
};

namespace detail {

enum class Cell : std::uint8_t { lstm, gru };

/// The weights of every layer and direction, and the loop over them.
class RecurrentStack {
 public:
  RecurrentStack(Cell cell, int64_t input_size, int64_t hidden_size, const RecurrentOptions& options);

  /// `layer` is asked for its mode, if there is dropout.
  [[nodiscard]] RecurrentResult run(const Tensor& x, const Tensor& h0, const Tensor& c0,
                                    const Module& layer) const;
  void members(Visitor& visit) const;
  [[nodiscard]] std::string settings() const;

 private:
  [[nodiscard]] int64_t directions() const { return options_.bidirectional ? 2 : 1; }

  Cell cell_;
  int64_t input_size_, hidden_size_;
  RecurrentOptions options_;
  std::vector<RecurrentWeights> weights_;
};

}  // namespace detail

/// Undefined tensors stand for zeros.
struct LSTMState {
  Tensor h{}, c{};
};

struct LSTMResult {
  Tensor output;
  LSTMState state;
};

/// `auto [output, state] = lstm(x);`, and `lstm(x, state)` to go on from there.
class LSTM : public detail::BuiltIn<LSTM, LSTMResult, LSTMState> {
 public:
  LSTM(int64_t input_size, int64_t hidden_size, const RecurrentOptions& options = {})
      : stack_(detail::Cell::lstm, input_size, hidden_size, options) {}

  LSTMResult operator()(const Tensor& x, const LSTMState& state = {}) const {
    return BuiltIn::operator()(x, state);
  }
  LSTMResult forward(const Tensor& x, const LSTMState& state = {}) const override {
    const auto [output, h, c] = stack_.run(x, state.h, state.c, *this);
    return {output, {h, c}};
  }
  void members(Visitor& visit) override { stack_.members(visit); }
  [[nodiscard]] std::string settings() const override { return stack_.settings(); }

 private:
  detail::RecurrentStack stack_;
};

struct GRUResult {
  Tensor output, h;
};

/// `auto [output, h] = gru(x);`, and `gru(x, h)` to go on from there.
class GRU : public detail::BuiltIn<GRU, GRUResult, Tensor> {
 public:
  GRU(int64_t input_size, int64_t hidden_size, const RecurrentOptions& options = {})
      : stack_(detail::Cell::gru, input_size, hidden_size, options) {}

  GRUResult forward(const Tensor& x, const Tensor& h0 = {}) const override {
    const RecurrentResult result = stack_.run(x, h0, {}, *this);
    return {result.output, result.h};
  }
  void members(Visitor& visit) override { stack_.members(visit); }
  [[nodiscard]] std::string settings() const override { return stack_.settings(); }

 private:
  detail::RecurrentStack stack_;
};

}  // namespace gradus::nn
