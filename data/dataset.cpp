// Stacks and gathers samples into batches, and splits data sets.
#include <gradus/data/dataset.hpp>

#include <gradus/lib/core/random.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <cmath>
#include <cstring>
#include <numeric>

namespace gradus::data {
namespace {

void check_index(const char* who, int64_t index, int64_t size) {
  if (index < 0 || index >= size) fail(who, ": index ", index, " is out of range for ", size, " samples");
}

Tensor empty_batch(int64_t count, const Tensor& sample) {
  return sample.defined() ? Tensor(Array(sample.shape().inserted(0, count), sample.dtype())) : Tensor();
}

void copy_into_row(const Tensor& batch, int64_t row, const Tensor& sample, const char* part, int64_t index) {
  if (!batch.defined() && !sample.defined()) return;
  if (!batch.defined() || !sample.defined()) {
    fail("Dataset: some samples of a batch have no ", part, " and others have one (sample ", index, ")");
  }
  if (sample.shape() != batch.shape().erased(0) || sample.dtype() != batch.dtype()) {
    fail("Dataset: the ", part, " of sample ", index, " is ", sample.dtype(), " ", sample.shape(),
         ", but the batch began with ", batch.dtype(), " ", batch.shape().erased(0));
  }
  const int64_t bytes = sample.numel() * size_of(sample.dtype());
  if (bytes > 0) std::memcpy(batch.array().data() + row * bytes, sample.array().contiguous().data(), bytes);
}

Tensor with_contiguous_rows(const Tensor& tensor) {
  if (tensor.dim() == 0) fail("TensorDataset: expected one row for each sample, got shape []");
  const Array& array = tensor.array();
  return Tensor(array.numel() > 0 && array.select(0, 0).is_contiguous() ? array : array.contiguous());
}

Tensor gather_rows(const Tensor& tensor, std::span<const int64_t> indices, const Shape& leading) {
  if (!tensor.defined()) return {};
  const Array& from = tensor.array();
  Shape shape = leading;
  int64_t row = size_of(from.dtype());
  for (int64_t dim = 1; dim < from.rank(); ++dim) {
    shape.push_back(from.shape()[dim]);
    row *= from.shape()[dim];
  }
  Array to(shape, from.dtype());
  const int64_t stride = from.strides()[0] * size_of(from.dtype());
  if (row > 0) {
    parallel_ranges(std::ssize(indices), row / 8, [&](int64_t begin, int64_t end) {
      const auto copy = [&, source = from.data(), destination = to.data()](auto bytes) {
        for (int64_t i = begin; i < end; ++i)
          std::memcpy(destination + i * bytes, source + indices[i] * stride, bytes);
      };
      // A label or a target is one move, not a call.
      if (row == 4) return copy(std::integral_constant<int64_t, 4>());
      if (row == 8) return copy(std::integral_constant<int64_t, 8>());
      copy(row);
    });
  }
  return Tensor(std::move(to));
}

}  // namespace

Batch Dataset::batch(std::span<const int64_t> indices, std::uint64_t seed) const {
  const GeneratorGuard borrowed;
  const auto fetch = [&](int64_t index) {
    check_index("Dataset", index, size());
    default_generator().manual_seed(Generator(seed).peek(index));
    Sample sample = get(index);
    if (!sample.input.defined()) fail("Dataset: the input of sample ", index, " is undefined");
    return sample;
  };
  const int64_t count = std::ssize(indices);
  const Sample first = fetch(count > 0 ? indices[0] : 0);  // An empty batch has shapes too.
  Batch stacked{empty_batch(count, first.input), empty_batch(count, first.target)};
  for (int64_t row = 0; row < count; ++row) {
    const Sample sample = row == 0 ? first : fetch(indices[row]);
    copy_into_row(stacked.inputs, row, sample.input, "input", indices[row]);
    copy_into_row(stacked.targets, row, sample.target, "target", indices[row]);
  }
  return stacked;
}

TensorDataset::TensorDataset(const Tensor& inputs) : inputs_(with_contiguous_rows(inputs)) {}

TensorDataset::TensorDataset(const Tensor& inputs, const Tensor& targets)
    : inputs_(with_contiguous_rows(inputs)), targets_(with_contiguous_rows(targets)) {
  if (inputs.shape()[0] != targets.shape()[0]) {
    fail("TensorDataset: expected as many targets as inputs, got shapes ", inputs.shape(), " and ",
         targets.shape());
  }
}

Sample TensorDataset::get(int64_t index) const {
  check_index("TensorDataset", index, size());
  return {gather_rows(inputs_, {&index, 1}, {}), gather_rows(targets_, {&index, 1}, {})};
}

Batch TensorDataset::batch(std::span<const int64_t> indices, std::uint64_t /*seed*/) const {
  const int64_t rows = TensorDataset::size();
  for (const int64_t index : indices) check_index("TensorDataset", index, rows);
  return {gather_rows(inputs_, indices, {indices.size()}), gather_rows(targets_, indices, {indices.size()})};
}

Subset::Subset(AnyDataset dataset, std::vector<int64_t> indices)
    : dataset_(std::move(dataset)), indices_(std::move(indices)) {
  const int64_t available = dataset_->size();
  for (const int64_t index : indices_) check_index("Subset", index, available);
}

Sample Subset::get(int64_t index) const {
  check_index("Subset", index, size());
  return dataset_->get(indices_[index]);
}

Batch Subset::batch(std::span<const int64_t> indices, std::uint64_t seed) const {
  pool::Vector<int64_t> inner(indices.begin(), indices.end());
  for (int64_t& index : inner) {
    check_index("Subset", index, std::ssize(indices_));
    index = indices_[index];
  }
  return dataset_->batch(inner, seed);
}

Transformed::Transformed(AnyDataset dataset, std::function<Sample(Sample)> transform)
    : dataset_(std::move(dataset)), transform_(std::move(transform)) {
  if (!transform_) fail("Transformed: the transform is empty");
}

std::vector<Subset> random_split(const AnyDataset& dataset, std::span<const double> lengths,
                                 std::optional<std::uint64_t> seed) {
  const int64_t size = dataset->size();
  const double total = std::accumulate(lengths.begin(), lengths.end(), 0.0);
  const bool fractions = std::abs(total - 1) < 1e-6;
  if (!fractions && total != static_cast<double>(size)) {
    fail("random_split: expected lengths that sum to 1 or to ", size, ", got a sum of ", total);
  }
  std::vector<int64_t> counts;
  for (const double length : lengths) {
    if (length < 0 || (!fractions && length != std::floor(length)))
      fail("random_split: ", length, " is no length");
    counts.push_back(static_cast<int64_t>(fractions ? length / total * static_cast<double>(size) : length));
  }
  // What rounding left over is dealt in turn, as PyTorch does.
  const int64_t left = size - std::accumulate(counts.begin(), counts.end(), int64_t{0});
  for (int64_t i = 0; i < left; ++i) ++counts[i % std::ssize(counts)];

  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  Generator(seed ? *seed : default_generator().next()).shuffle(order);
  std::vector<Subset> parts;
  auto next = order.begin();
  for (const int64_t count : counts) {
    parts.emplace_back(dataset, std::vector(next, next + count));
    next += count;
  }
  return parts;
}

}  // namespace gradus::data
