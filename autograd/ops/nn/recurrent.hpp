// The LSTM and the GRU as functions.
// One layer in one direction, over x [T, N, in] with any strides. The gates are in PyTorch's order. An
// undefined initial state stands for zeros.
#pragma once

#include <gradus/autograd/tensor.hpp>

namespace gradus {

/// [gates * H, in], [gates * H, H], and both or neither of two [gates * H].
struct RecurrentWeights {
  Tensor weight_ih{}, weight_hh{}, bias_ih{}, bias_hh{};
};

enum class Direction : std::uint8_t { forward, reverse };

/// output is [T, N, H]; the last states are [N, H]. A GRU has no c.
struct RecurrentResult {
  Tensor output, h, c;
};

RecurrentResult lstm(const Tensor& x, const Tensor& h0, const Tensor& c0, const RecurrentWeights& weights,
                     Direction direction = Direction::forward);
RecurrentResult gru(const Tensor& x, const Tensor& h0, const RecurrentWeights& weights,
                    Direction direction = Direction::forward);

}  // namespace gradus
