#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus::kernel {

enum class Cell : std::uint8_t { lstm, gru };

/// A run of T steps over N sequences, in contiguous arrays. A step reads the states in one slot and writes
/// the next: from slot 0 up or, in reverse, from slot T down. The gates go by sequence, so that a thread has
/// the same sequences here as in the products before and after.
struct Recurrence {
  Cell cell;
  bool reverse;
  Array gates;   ///< [N, T, gates * H]: the input's share, which the forward pass turns into their values.
  Array hidden;  ///< [T + 1, N, H]
  Array memory;  ///< [T + 1, N, H]: an LSTM's cell state; for a GRU, the hidden share of its candidate.
  Array weight;  ///< [gates * H, H], with any strides.
};

/// `bias` is that of the hidden product, or undefined.
void run_recurrence(const Recurrence& recurrence, const Array& bias);

struct RecurrenceGradients {
  Array gates;         ///< Out: of the input's share.
  Array hidden_share;  ///< Out: of the hidden product. For an LSTM it is the same array as `gates`.
  Array hidden;        ///< [N, H]. Out: of the first hidden state.
  Array memory;        ///< [N, H]. In: of the last cell state. Out: of the first.
};

/// `d_hidden` [T + 1, N, H] holds the gradients that reach the hidden states from outside.
void recurrence_gradient(const Recurrence& recurrence, const RecurrenceGradients& gradients,
                         const Array& d_hidden);

}  // namespace gradus::kernel
