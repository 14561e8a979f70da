// The LSTM's and the GRU's loops over time.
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
  Array gates;   ///< [N, T, gates * H]: the input projection, which the forward pass turns into their values.
  Array hidden;  ///< [T + 1, N, H]
  Array memory;  ///< [T + 1, N, H]: an LSTM's cell state; for a GRU, its candidate's hidden projection.
  Array weight;  ///< [gates * H, H], with any strides.
};

/// One sequence's rows of those arrays, at one step.
template <class T>
struct CellStep {
  Cell cell;
  int64_t size;
  T *gates, *h_before, *h, *memory_before, *memory;
};

/// `bias` is that of the hidden projection, or undefined.
void run_recurrence(const Recurrence& recurrence, const Array& bias);

struct RecurrenceGradients {
  Array gates;       ///< Out: of the input projection.
  Array projection;  ///< Out: of the hidden projection. For an LSTM it is the same array as `gates`.
  Array hidden;      ///< [N, H]. Out: of the first hidden state.
  Array memory;      ///< [N, H]. In: of the last cell state. Out: of the first.
};

/// `d_hidden` [T + 1, N, H] holds the gradients that reach the hidden states from outside.
void recurrence_gradient(const Recurrence& recurrence, const RecurrenceGradients& gradients,
                         const Array& d_hidden);

}  // namespace gradus::kernel
