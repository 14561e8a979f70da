// How the built-in optimizers share a step among threads.
#pragma once

#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/runtime/parallel.hpp>
#include <gradus/optim/optimizer.hpp>

namespace gradus::optim {

/// Whether a plain loop over the parameters will do, with no threads and no copies.
inline bool is_small_and_contiguous(ActiveSlots active) {
  int64_t elements = 0;
  for (const Slot* slot : active) {
    if (!slot->parameter->is_contiguous()) return false;
    elements += slot->parameter->numel();
  }
  return elements * tuning::update_work < parallel_work;
}

/// Does something to elements [begin, end) of one tensor of a list.
using RangeFunction = std::function<void(std::size_t tensor, int64_t begin, int64_t end)>;

/// Cuts a list of tensors into equal shares, whatever their sizes. A large tensor is cut among all shares, as
/// the ops that use it cut it, so that each thread finds its part in its own cache. The small ones are laid
/// end to end, and that row is cut.
class EvenShares {
 public:
  EvenShares(std::span<const int64_t> sizes, int64_t shares);
  void for_each_range(int64_t share, const RangeFunction& body) const;

 private:
  [[nodiscard]] int64_t boundary(int64_t length, int64_t share) const;

  std::span<const int64_t> sizes_;
  int64_t shares_;
  pool::Vector<std::size_t> large_, small_;
  pool::Vector<int64_t> starts_{0};  // Of each small tensor in the row, and then its end.
};

/// Calls `update` on ranges that cover all the parameters, in one parallel region. `weights` is contiguous.
void sweep(
    ActiveSlots active,
    const std::function<void(std::size_t slot, const Array& weights, int64_t begin, int64_t end)>& update);

/// For updates made of matrix products. Each thread takes entire matrices where those divide the work evenly;
/// otherwise the products share the threads. The bits are the same either way.
void for_each_matrix(ActiveSlots active, const std::function<void(Slot&)>& update);

}  // namespace gradus::optim
