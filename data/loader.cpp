// Derives an epoch's order and each rank's batches from the loader's position.
#include <gradus/data/loader.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/profiler/profiler.hpp>
#include <gradus/data/prefetcher.hpp>
#include <gradus/lib/core/random.hpp>
#include <gradus/lib/runtime/system.hpp>

#include <algorithm>
#include <numeric>
#include <tuple>
#include <typeinfo>

namespace gradus::data {
namespace {

/// A loader that doesn't shuffle takes no draw, so adding one for validation changes nothing else. Only two
/// that might be mistaken for each other, by their size and by drawing at all, are told apart by their order.
std::uint64_t default_seed(const Dataset& dataset, bool shuffle) {
  if (shuffle) return default_generator().next();
  return typeid(dataset) == typeid(TensorDataset) ? 0 : side_seed(dataset.size());
}

}  // namespace

/// What is left of an epoch. It follows from the loader's position, and can be dropped at any time.
struct DataLoader::Epoch {
  explicit Epoch(const DataLoader& loader)
      : dataset(loader.dataset_),
        batch_size(loader.options_.batch_size),
        rank(loader.rank_),
        world_size(loader.world_size_),
        order(Shape(dataset->size()).numel()),
        start(std::min(loader.position_.sample, std::ssize(order))),
        stop(std::ssize(order) - (loader.options_.drop_last ? (std::ssize(order) - start) % batch_size : 0)) {
    Generator generator(Generator(loader.position_.seed).peek(loader.position_.epoch));
    sample_seed = generator.next();
    std::iota(order.begin(), order.end(), 0);
    if (loader.options_.shuffle) Generator(generator.next()).shuffle(order);
    if (loader.options_.num_workers > 0 && start < stop) {
      prefetcher = std::make_unique<Prefetcher>(
          loader.options_.num_workers, (stop - start - 1) / batch_size + 1,
          [this](int64_t number) { return batch_at(start + number * batch_size); });
    }
  }

  ~Epoch() { abandon_lost_workers(); }

  /// A forked child has none of the workers, and one of them may hold the lock: it can't even end them.
  void abandon_lost_workers() {
    if (prefetcher && process != os::process_id()) std::ignore = prefetcher.release();
  }

  [[nodiscard]] int64_t samples_at(int64_t first) const { return std::min(batch_size, stop - first); }

  [[nodiscard]] Batch batch_at(int64_t first) const {
    const int64_t count = samples_at(first), share = count / world_size, extra = count % world_size;
    const NoGrad no_grad;
    return dataset->batch(std::span(order).subspan(first + rank * share + std::min(rank, extra),
                                                   share + (rank < extra ? 1 : 0)),
                          sample_seed);
  }

  static void* operator new(std::size_t bytes) { return pool::allocate(bytes); }
  static void operator delete(void* block, std::size_t bytes) { pool::release(block, bytes); }

  AnyDataset dataset;
  int64_t batch_size, rank, world_size;
  pool::Vector<int64_t> order;
  int64_t start, stop;
  std::uint64_t sample_seed = 0;
  std::unique_ptr<Prefetcher> prefetcher;
  int process = os::process_id();
};

DataLoader::DataLoader(AnyDataset dataset, const DataLoaderOptions& options)
    : dataset_(std::move(dataset)), options_(options) {
  constexpr int max_workers = 256;
  if (options.batch_size < 1) fail("DataLoader: batch_size must be at least 1, got ", options.batch_size);
  if (options.num_workers < 0 || options.num_workers > max_workers) {
    fail("DataLoader: num_workers must be from 0 to ", max_workers, ", got ", options.num_workers);
  }
  position_.seed = options.seed ? *options.seed : default_seed(this->dataset(), options.shuffle);
}

DataLoader::DataLoader(DataLoader&&) noexcept = default;
DataLoader& DataLoader::operator=(DataLoader&&) noexcept = default;
DataLoader::~DataLoader() = default;

DataLoader::Iterator DataLoader::begin() {
  if (!restored_ && position_.sample > 0) finish_epoch();  // The last loop was left early.
  return Iterator(*this);
}

DataLoader::Iterator& DataLoader::Iterator::operator++() {
  if (loop_ != loader_->loops_)
    fail("DataLoader: another loop began while this one ran; give each its own loader");
  batch_ = {};
  done_ = done_ || !loader_->advance(batch_);
  return *this;
}

Batch DataLoader::next() {
  Batch batch;
  if (!advance(batch) && !advance(batch)) {
    fail("DataLoader: ", dataset_->size(), " samples make no batch of ", options_.batch_size);
  }
  return batch;
}

int64_t DataLoader::batches_from(int64_t sample) const {
  const int64_t samples = dataset_->size() - sample;
  return samples / options_.batch_size + (!options_.drop_last && samples % options_.batch_size > 0 ? 1 : 0);
}

void DataLoader::set_position(const LoaderPosition& position) {
  if (position.epoch < 0 || position.epoch > INT64_MAX / 2 || position.sample < 0 ||
      position.sample > dataset_->size()) {
    fail("DataLoader: there is no sample ", position.sample, " of epoch ", position.epoch,
         " in a data set of ", dataset_->size());
  }
  epoch_.reset();
  position_ = position;
  restored_ = true;
}

DataLoader DataLoader::restarted(DataLoaderOptions options) const {
  stop_workers();
  options.seed = position_.seed;
  return DataLoader(dataset_, options);
}

void DataLoader::stop_workers() const {
  if (options_.num_workers > 0) epoch_.reset();
}

void DataLoader::shard(int rank, int world_size) {
  if (rank < 0 || rank >= world_size) fail("DataLoader: there is no rank ", rank, " among ", world_size);
  epoch_.reset();
  rank_ = rank;
  world_size_ = world_size;
}

void DataLoader::finish_epoch() {
  epoch_.reset();
  ++position_.epoch;
  position_.sample = 0;
}

bool DataLoader::advance(Batch& batch) {
  const Profiler::Scope timed("DataLoader");
  restored_ = false;
  if (!epoch_) epoch_ = std::make_unique<Epoch>(*this);
  if (position_.sample >= epoch_->stop) {
    finish_epoch();
    return false;
  }
  epoch_->abandon_lost_workers();
  try {
    batch = epoch_->prefetcher ? epoch_->prefetcher->take() : epoch_->batch_at(position_.sample);
  } catch (...) {
    epoch_.reset();  // The position stays before the batch that failed.
    throw;
  }
  global_batch_size_ = epoch_->samples_at(position_.sample);
  position_.sample += global_batch_size_;
  return true;
}

}  // namespace gradus::data
