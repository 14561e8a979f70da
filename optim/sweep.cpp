#include <gradus/optim/sweep.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/lib/kernels/loop.hpp>

namespace gradus::optim {
namespace {

/// A tensor with fewer elements goes to one thread whole.
constexpr int64_t smallest_shared = 2048;

Rows share_of(Rows rows, int64_t share, int64_t shares) {
  const int64_t length = round_up(ceil_div(rows.count, shares), 16);  // whole cache lines
  const int64_t first = std::min(share * length, rows.count);
  const int64_t offset = first * size_of(rows.dtype);
  rows.count = std::min(length, rows.count - first);
  rows.weights = static_cast<std::byte*>(rows.weights) + offset;
  rows.gradient = static_cast<const std::byte*>(rows.gradient) + offset;
  for (void*& moment : rows.moments) {
    if (moment != nullptr) moment = static_cast<std::byte*>(moment) + offset;
  }
  return rows;
}

}  // namespace

void sweep(ActiveSlots active, const std::function<void(std::size_t, const Rows&)>& update) {
  pool::Vector<Rows> all;
  all.reserve(active.size());
  pool::Vector<std::pair<const Array*, Array>> strided;  // Updated in a contiguous copy.
  int64_t elements = 0;
  for (const Slot* slot : active) {
    const Array& weights = slot->parameter.mutable_array();
    if (!weights.is_contiguous()) strided.emplace_back(&weights, weights.contiguous());
    all.push_back(rows_of(weights.is_contiguous() ? weights : strided.back().second, *slot));
    elements += weights.numel();
  }

  // Thread k takes the k-th share of every large tensor, step after step, and so finds it in its own cache.
  const int64_t shares = get_num_threads(), tensors = std::ssize(all);
  parallel_for(shares * tensors, elements * update_cost, [&](int64_t piece) {
    const int64_t share = piece / tensors, index = piece % tensors;
    if (all[index].count >= smallest_shared) {
      update(index, share_of(all[index], share, shares));
    } else if (index % shares == share) {
      update(index, all[index]);
    }
  });
  for (const auto& [weights, copy] : strided) kernel::copy(*weights, copy);
}

void for_each_matrix(ActiveSlots active, const std::function<void(Slot&)>& update) {
  int64_t total = 0, largest = 0;
  for (const Slot* slot : active) {
    const auto size = static_cast<double>(slot->parameter.numel());
    const auto work = static_cast<int64_t>(size * std::sqrt(size));
    total += work;
    largest = std::max(largest, work);
  }
  const bool even = total >= 2 * largest * get_num_threads();
  parallel_for(std::ssize(active), even ? total : 0, [&](int64_t index) {
    const NoGrad no_grad;
    update(*active[index]);
  });
}

}  // namespace gradus::optim
