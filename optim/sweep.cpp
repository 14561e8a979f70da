// How the built-in optimizers share a step among threads.
#include <gradus/optim/sweep.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/lib/kernels/loop.hpp>

#include <algorithm>
#include <cmath>

namespace gradus::optim {
namespace {

constexpr int64_t floats_per_cache_line = 16;

}  // namespace

EvenShares::EvenShares(std::span<const int64_t> sizes, int64_t shares) : sizes_(sizes), shares_(shares) {
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] >= shares * tuning::update_min_share) {
      large_.push_back(i);
    } else {
      small_.push_back(i);
      starts_.push_back(starts_.back() +
                        round_up(sizes[i] + tuning::update_start_cost, floats_per_cache_line));
    }
  }
}

int64_t EvenShares::boundary(int64_t length, int64_t share) const {
  return std::min(length, round_up(length * share / shares_, floats_per_cache_line));
}

void EvenShares::for_each_range(int64_t share, const RangeFunction& body) const {
  for (const std::size_t i : large_) body(i, boundary(sizes_[i], share), boundary(sizes_[i], share + 1));
  const int64_t from = boundary(starts_.back(), share), to = boundary(starts_.back(), share + 1);
  for (auto k = std::ranges::upper_bound(starts_, from) - starts_.begin() - 1; starts_[k] < to; ++k) {
    const int64_t begin = std::max<int64_t>(from - starts_[k], 0);
    const int64_t end = std::min(to - starts_[k], sizes_[small_[k]]);
    if (begin < end) body(small_[k], begin, end);
  }
}

void sweep(ActiveSlots active,
           const std::function<void(std::size_t, const Array&, int64_t, int64_t)>& update) {
  pool::Vector<Array> weights;  // A strided parameter is updated in a contiguous copy.
  pool::Vector<int64_t> sizes;
  weights.reserve(active.size());
  sizes.reserve(active.size());
  int64_t work = 0;
  for (const Slot* slot : active) {
    weights.push_back(slot->parameter->mutable_array().contiguous());
    sizes.push_back(slot->parameter->numel());
    work += sizes.back() * tuning::update_work;
  }
  const int64_t threads = get_num_threads();
  const EvenShares shares(sizes, threads);
  const RangeFunction body = [&](std::size_t i, int64_t begin, int64_t end) {
    update(i, weights[i], begin, end);
  };
  parallel_for(threads, work, [&](int64_t share) { shares.for_each_range(share, body); });
  for (std::size_t i = 0; i < active.size(); ++i) {
    if (!active[i]->parameter->is_contiguous()) kernel::copy(active[i]->parameter->array(), weights[i]);
  }
}

void for_each_matrix(ActiveSlots active, const std::function<void(Slot&)>& update) {
  int64_t total = 0, largest = 0;
  for (const Slot* slot : active) {
    const auto size = static_cast<double>(slot->parameter->numel());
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
