// Sums the gradients of one backward pass over the ranks, while that pass runs.
#pragma once

#include <gradus/autograd/engine.hpp>
#include <gradus/autograd/mode.hpp>
#include <gradus/lib/kernels/loop.hpp>
#include <gradus/train/distributed/collectives.hpp>

#include <algorithm>

namespace gradus::distributed {

/// Buckets fill from the last parameter, which backward reaches first. Every rank starts them in that order.
class GradientExchange final : public autograd::GradientObserver {
 public:
  /// `loss` is undefined on a rank that has no rows.
  GradientExchange(const Parameters& parameters, int64_t bucket_bytes, const Tensor& loss) {
    for (auto p = parameters.rbegin(); p != parameters.rend(); ++p) {
      if (!p->requires_grad()) continue;
      const bool fits = !members_.empty() && members_.back().parameter->dtype() == p->dtype() &&
                        (buckets_.back().elements + p->numel()) * size_of(p->dtype()) <= bucket_bytes;
      if (!fits) buckets_.push_back({.first = members_.size()});
      Bucket& bucket = buckets_.back();
      by_node_.emplace_back(p->node(), members_.size());
      members_.push_back({&*p, p->grad(), buckets_.size() - 1, bucket.elements});
      p->set_grad({});
      ++bucket.count;
      bucket.elements += p->numel();
    }
    std::ranges::sort(by_node_);

    // No bucket waits for a parameter that this loss doesn't depend on.
    if (!loss.defined()) return;
    for (const autograd::Node* leaf : autograd::leaves(loss)) {
      Member* member = find(leaf);
      if (member == nullptr) continue;
      member->awaited = true;
      ++buckets_[member->bucket].awaited;
    }
  }

  /// Waits for the sums and adds them to the parameters' earlier gradients.
  void finish() {
    while (requests_.size() < buckets_.size()) start_next();
    const Array user_counts({members_.size()}, DType::f64);  // How many ranks have each member's gradient.
    auto* users = user_counts.data<double>();
    for (std::size_t i = 0; i < members_.size(); ++i)
      users[i] = members_[i].parameter->grad().defined() ? 1 : 0;
    requests_.push_back(start_sum(user_counts));
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);

    const NoGrad no_grad;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      const Member& member = members_[i];
      autograd::Node& leaf = *member.parameter->node();
      leaf.grad = users[i] > 0 ? Tensor(place_of(member)) : member.earlier;
      if (users[i] > 0 && member.earlier.defined()) leaf.grad.add_(member.earlier);
    }
  }

 private:
  struct Member {
    const Tensor* parameter;
    Tensor earlier;  // A gradient from before this pass, which is the same on all ranks already.
    std::size_t bucket;
    int64_t offset;
    bool awaited = false;
  };
  struct Bucket {
    std::size_t first, count = 0;  // Its members.
    int64_t elements = 0, awaited = 0;
    Array values{};
  };

  void on_gradient(const autograd::Node& leaf) override {
    Member* member = find(&leaf);
    if (member == nullptr) return;
    if (!std::exchange(member->awaited, false))
      fail("DataParallel: backward() was called inside a backward pass");
    --buckets_[member->bucket].awaited;
    while (requests_.size() < buckets_.size() && buckets_[requests_.size()].awaited == 0) start_next();
    int done = 0;  // MPI moves data only while it is being called.
    MPI_Testall(static_cast<int>(requests_.size()), requests_.data(), &done, MPI_STATUSES_IGNORE);
  }

  Member* find(const autograd::Node* leaf) {
    const auto at = std::ranges::lower_bound(by_node_, std::pair(leaf, std::size_t{0}));
    return at != by_node_.end() && at->first == leaf ? &members_[at->second] : nullptr;
  }

  [[nodiscard]] Array place_of(const Member& member) const {
    const Shape& shape = member.parameter->shape();
    return buckets_[member.bucket].values.view(shape, contiguous_strides(shape), member.offset);
  }

  void start_next() {
    Bucket& bucket = buckets_[requests_.size()];
    const Tensor& first = *members_[bucket.first].parameter;
    if (bucket.count == 1 && first.grad().defined()) {
      bucket.values = first.grad().array();
    } else {
      bucket.values = Array({bucket.elements}, first.dtype());
      for (const Member& member : std::span(members_).subspan(bucket.first, bucket.count)) {
        const Tensor& gradient = member.parameter->grad();
        gradient.defined() ? kernel::copy(place_of(member), gradient.array())
                           : kernel::fill(place_of(member), 0);
      }
    }
    requests_.push_back(start_sum(bucket.values));
  }

  pool::Vector<Member> members_;
  pool::Vector<std::pair<const autograd::Node*, std::size_t>> by_node_;  // Sorted.
  pool::Vector<Bucket> buckets_;
  pool::Vector<MPI_Request> requests_;  // Of the buckets that have been started.
};

}  // namespace gradus::distributed
