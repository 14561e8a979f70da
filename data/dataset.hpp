// Data sets: numbered samples from tensors, from other data sets, or from your own code.
#pragma once

#include <gradus/autograd/tensor.hpp>

#include <array>
#include <functional>
#include <memory>
#include <optional>

namespace gradus::data {

/// `target` stays undefined for data without one.
struct Sample {
  Tensor input{}, target{};
};

/// Samples stacked along a new first dimension.
struct Batch {
  Tensor inputs{}, targets{};
};

/// Numbered samples. A data set of your own overrides size() and get().
class Dataset {
 public:
  virtual ~Dataset() = default;

  [[nodiscard]] virtual int64_t size() const = 0;
  /// May draw from default_generator(), as rand() does. A loader with several workers calls it from several
  /// threads at once.
  [[nodiscard]] virtual Sample get(int64_t index) const = 0;
  /// Stacks get() of each index, with default_generator() seeded from `seed` and that index alone. Override
  /// it to fetch many samples at once, or to pad those of unequal length. `indices` may be empty.
  [[nodiscard]] virtual Batch batch(std::span<const int64_t> indices, std::uint64_t seed) const;
};

/// Owns any data set. It takes one by value, or shares one that must stay in your hands.
class AnyDataset {
 public:
  template <std::derived_from<Dataset> D>
  AnyDataset(D dataset) : dataset_(std::make_shared<D>(std::move(dataset))) {}
  template <std::derived_from<Dataset> D>
  AnyDataset(std::shared_ptr<D> dataset) : dataset_(std::move(dataset)) {}

  const Dataset* operator->() const {
    if (!dataset_) fail("the data set is null or was moved from");
    return dataset_.get();
  }

 private:
  std::shared_ptr<const Dataset> dataset_;
};

/// Sample i is row i of each tensor. The rows are shared if each is contiguous, and copied once if not.
class TensorDataset : public Dataset {
 public:
  explicit TensorDataset(const Tensor& inputs);
  TensorDataset(const Tensor& inputs, const Tensor& targets);

  [[nodiscard]] const Tensor& inputs() const { return inputs_; }
  [[nodiscard]] const Tensor& targets() const { return targets_; }
  [[nodiscard]] int64_t size() const override { return inputs_.shape()[0]; }
  /// A copy, which a transform may change in place.
  [[nodiscard]] Sample get(int64_t index) const override;
  [[nodiscard]] Batch batch(std::span<const int64_t> indices, std::uint64_t seed) const override;

 private:
  Tensor inputs_, targets_;
};

/// The samples of another data set at the given indices.
class Subset : public Dataset {
 public:
  Subset(AnyDataset dataset, std::vector<int64_t> indices);

  [[nodiscard]] const std::vector<int64_t>& indices() const { return indices_; }
  [[nodiscard]] int64_t size() const override { return std::ssize(indices_); }
  [[nodiscard]] Sample get(int64_t index) const override;
  [[nodiscard]] Batch batch(std::span<const int64_t> indices, std::uint64_t seed) const override;

 private:
  AnyDataset dataset_;
  std::vector<int64_t> indices_;
};

/// Another data set, with each sample passed through a function as it is fetched.
class Transformed : public Dataset {
 public:
  Transformed(AnyDataset dataset, std::function<Sample(Sample)> transform);

  [[nodiscard]] int64_t size() const override { return dataset_->size(); }
  [[nodiscard]] Sample get(int64_t index) const override { return transform_(dataset_->get(index)); }

 private:
  AnyDataset dataset_;
  std::function<Sample(Sample)> transform_;
};

/// Deals the samples into parts whose `lengths` are fractions that sum to 1, or counts that sum to size().
/// Without a seed it draws one, and so follows manual_seed().
std::vector<Subset> random_split(const AnyDataset& dataset, std::span<const double> lengths,
                                 std::optional<std::uint64_t> seed = {});

/// `auto [train, validation] = random_split(dataset, {0.9, 0.1}, seed);`
template <Number T, std::size_t N>
std::array<Subset, N> random_split(const AnyDataset& dataset, const T (&lengths)[N],
                                   std::optional<std::uint64_t> seed = {}) {
  std::vector<Subset> parts = random_split(dataset, std::vector<double>(lengths, lengths + N), seed);
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return std::array<Subset, N>{std::move(parts[I])...};
  }(std::make_index_sequence<N>());
}

}  // namespace gradus::data
