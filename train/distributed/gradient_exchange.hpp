// Sums the gradients of one backward pass over the ranks, while that pass runs.
#pragma once

#include <gradus/autograd/engine.hpp>
#include <gradus/train/distributed/collectives.hpp>

namespace gradus::distributed {

/// Buckets fill from the last parameter, which backward reaches first. Every rank starts them in that order.
class GradientExchange final : public autograd::GradientObserver {
 public:
  /// `loss` is undefined on a rank that has no rows.
  GradientExchange(const Parameters& parameters, int64_t bucket_bytes, const Tensor& loss);

  /// Waits for the sums and adds them to the parameters' earlier gradients.
  void finish();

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

  void on_gradient(const autograd::Node& leaf) override;

  Member* find(const autograd::Node* leaf);
  [[nodiscard]] Array place_of(const Member& member) const;
  void start_next();

  pool::Vector<Member> members_;
  pool::Vector<std::pair<const autograd::Node*, std::size_t>> by_node_;  // Sorted.
  pool::Vector<Bucket> buckets_;
  pool::Vector<MPI_Request> requests_;  // Of the buckets that have been started.
};

}  // namespace gradus::distributed
