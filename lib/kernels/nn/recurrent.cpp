// LSTM and GRU cells, and the loops that run them forward and backward.
#include <gradus/lib/kernels/nn/recurrent.hpp>

#include <gradus/lib/kernels/matmul/product.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/nn/recurrent.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/math.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// An LSTM's gates have had the hidden projection added; a GRU gets it as `projection`.
template <class T>
void cell_forward(const CellStep<T> s, const T* projection) {
  const int64_t n = s.size;
  const auto logistic = [](Vec<T> x) { return fma(0.5, tanh(0.5 * x), 0.5); };  // cheaper than exp
  if (s.cell == Cell::lstm) {
    const auto activate = [&](int64_t first, int64_t count, auto f) {
      for_lanes<T>(count * n, [&, gate = s.gates + first * n](auto at) { at.store(gate, f(at.load(gate))); });
    };
    activate(0, 2, logistic);
    activate(2, 1, [](Vec<T> x) { return tanh(x); });
    activate(3, 1, logistic);
    for_lanes<T>(n, [&](auto at) {
      const Vec<T> input = at.load(s.gates), forget = at.load(s.gates + n),
                   candidate = at.load(s.gates + 2 * n);
      const Vec<T> c = fma(forget, at.load(s.memory_before), input * candidate);
      at.store(s.memory, c);
      at.store(s.h, at.load(s.gates + 3 * n) * tanh(c));
    });
  } else {
    for_lanes<T>(2 * n,
                 [&](auto at) { at.store(s.gates, logistic(at.load(s.gates) + at.load(projection))); });
    for_lanes<T>(n, [&](auto at) {
      const Vec<T> reset = at.load(s.gates), update = at.load(s.gates + n),
                   projected = at.load(projection + 2 * n);
      const Vec<T> candidate = tanh(fma(reset, projected, at.load(s.gates + 2 * n)));
      at.store(s.gates + 2 * n, candidate);
      at.store(s.memory, projected);
      at.store(s.h, fma(update, at.load(s.h_before) - candidate, candidate));
    });
  }
}

// `dh` and `dc` come in from the step after, and leave with what reaches the step before directly.
template <class T>
void cell_backward(const CellStep<T> s, T* d_gates, T* d_projection, T* dh, T* dc, const T* d_outside) {
  const int64_t n = s.size;
  const auto slope = [](Vec<T> gate) { return gate * (1 - gate); };
  for_lanes<T>(n, [&](auto at) {
    const Vec<T> g = at.load(dh) + at.load(d_outside), candidate = at.load(s.gates + 2 * n);
    const Vec<T> candidate_slope = fma(-candidate, candidate, 1);
    if (s.cell == Cell::lstm) {
      const Vec<T> input = at.load(s.gates), forget = at.load(s.gates + n), output = at.load(s.gates + 3 * n);
      const Vec<T> tanh_c = tanh(at.load(s.memory)),
                   d_cell = fma(g * output, fma(-tanh_c, tanh_c, 1), at.load(dc));
      at.store(d_gates, d_cell * candidate * slope(input));
      at.store(d_gates + n, d_cell * at.load(s.memory_before) * slope(forget));
      at.store(d_gates + 2 * n, d_cell * input * candidate_slope);
      at.store(d_gates + 3 * n, g * tanh_c * slope(output));
      at.store(dc, d_cell * forget);
    } else {
      const Vec<T> reset = at.load(s.gates), update = at.load(s.gates + n);
      const Vec<T> d_candidate = g * (1 - update) * candidate_slope;
      for (T* to : {d_gates, d_projection}) {
        at.store(to, d_candidate * at.load(s.memory) * slope(reset));
        at.store(to + n, g * (at.load(s.h_before) - candidate) * slope(update));
      }
      at.store(d_gates + 2 * n, d_candidate);
      at.store(d_projection + 2 * n, d_candidate * reset);
      at.store(dh, g * update);
    }
  });
}

GRADUS_EXPORT_REAL(cell_forward)
GRADUS_EXPORT_REAL(cell_backward)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(cell_forward_versions);
HWY_EXPORT(cell_backward_versions);

namespace {

template <class T>
T* row_of(const Array& array, int64_t slot, int64_t row) {
  return array.data<T>() + (slot * array.shape()[1] + row) * array.shape()[2];
}

// Some sequences' rows at one time, in an array laid out like the gates.
template <class T>
Matrix<T> at_time(const Array& gates, int64_t time, int64_t first, int64_t rows) {
  return {row_of<T>(gates, first, time), rows, gates.shape()[2], gates.shape()[1] * gates.shape()[2]};
}

struct Slots {
  int64_t time, before, after;
};

Slots slots_of(const Recurrence& r, int64_t step) {
  const int64_t time = r.reverse ? r.gates.shape()[1] - 1 - step : step;
  return {time, r.reverse ? time + 1 : time, r.reverse ? time : time + 1};
}

template <class T>
CellStep<T> cell_step(const Recurrence& r, Slots at, int64_t row) {
  return {r.cell,
          r.hidden.shape()[2],
          row_of<T>(r.gates, row, at.time),
          row_of<T>(r.hidden, at.before, row),
          row_of<T>(r.hidden, at.after, row),
          row_of<T>(r.memory, at.before, row),
          row_of<T>(r.memory, at.after, row)};
}

// Calls body(first sequence, how many, the packed weight). Sequences don't depend on each other, so each
// thread takes its own through all the steps, with no waiting. Which thread has a sequence changes none of
// its sums.
template <class T, class Body>
void for_sequences(const Recurrence& r, const Matrix<T>& weight, const Body& body) {
  const int64_t batch = r.gates.shape()[0], work = product_work(r.gates.numel(), 1, r.hidden.shape()[2] + 32);
  const int64_t pieces = std::min(batch, product_parts(work));
  // Threads pack a weight for themselves if it will stay in their own caches.
  const bool is_shared = r.weight.numel() * size_of(dtype_of<T>) > tuning::private_weight_bytes;
  const Panels<T> shared(is_shared ? weight.rows : 0, weight.cols);
  const RightFactor<T> packed = is_shared ? shared.pack(weight) : RightFactor<T>{};
  parallel_for(pieces, work, [&](int64_t piece) {
    const int64_t first = batch * piece / pieces;
    const Panels<T> own(is_shared ? 0 : weight.rows, weight.cols);
    body(first, batch * (piece + 1) / pieces - first, is_shared ? packed : own.pack(weight));
  });
}

template <class T>
void run_forward(const Recurrence& r, const T* bias) {
  const int64_t batch = r.gates.shape()[0], steps = r.gates.shape()[1], width = r.gates.shape()[2];
  const Matrix<T> weight = matrix<T>(r.weight).t();
  const bool packs = steps * batch >= tuning::recurrent_packing_rows;
  const Epilogue<T> epilogue{.bias = bias, .accumulate = r.cell == Cell::lstm};
  const auto run = [&](int64_t first, int64_t rows, const RightFactor<T>& packed) {
    const pool::Scratch<T> scratch(epilogue.accumulate ? 0 : rows * width);
    for (int64_t step = 0; step < steps; ++step) {
      const Slots at = slots_of(r, step);
      const Matrix<T> h{row_of<T>(r.hidden, at.before, first), rows, weight.rows};
      const Matrix<T> projected = epilogue.accumulate ? at_time<T>(r.gates, at.time, first, rows)
                                                      : Matrix<T>{scratch.data(), rows, width};
      packs ? multiply_tiles(projected, LeftFactor<T>::of(h), packed, epilogue)
            : product(projected, h, weight, epilogue);
      for (int64_t row = 0; row < rows; ++row) {
        GRADUS_DISPATCH_REAL(cell_forward, T)(cell_step<T>(r, at, first + row), projected.at(row));
      }
    }
  };
  packs ? for_sequences(r, weight, run) : run(0, batch, {});
}

template <class T>
void run_backward(const Recurrence& r, const RecurrenceGradients& d, const Array& d_hidden) {
  const auto backward = GRADUS_DISPATCH_REAL(cell_backward, T);
  for_sequences(r, matrix<T>(r.weight), [&](int64_t first, int64_t rows, const RightFactor<T>& packed) {
    const Matrix<T> dh = matrix<T>(d.hidden).row_range(first, rows),
                    dc = matrix<T>(d.memory).row_range(first, rows);
    std::fill_n(dh.data, rows * dh.cols, T{});
    for (int64_t step = r.gates.shape()[1] - 1; step >= 0; --step) {
      const Slots at = slots_of(r, step);
      const Matrix<T> d_projection = at_time<T>(d.projection, at.time, first, rows);
      for (int64_t row = 0; row < rows; ++row) {
        backward(cell_step<T>(r, at, first + row), row_of<T>(d.gates, first + row, at.time),
                 d_projection.at(row), dh.at(row), dc.at(row), row_of<T>(d_hidden, at.after, first + row));
      }
      multiply_tiles(dh, LeftFactor<T>::of(d_projection), packed, {.accumulate = r.cell == Cell::gru});
    }
  });
}

}  // namespace

void run_recurrence(const Recurrence& recurrence, const Array& bias) {
  if (recurrence.gates.numel() == 0) return;
  with_real_type(recurrence.gates.dtype(), [&]<class T>(T) { run_forward<T>(recurrence, bias.data<T>()); });
}

void recurrence_gradient(const Recurrence& recurrence, const RecurrenceGradients& gradients,
                         const Array& d_hidden) {
  if (recurrence.gates.numel() == 0) return;
  with_real_type(recurrence.gates.dtype(),
                 [&]<class T>(T) { run_backward<T>(recurrence, gradients, d_hidden); });
}

}  // namespace gradus::kernel
#endif
