// Checks that the ranks agree, and combines their losses and gradients.
#include <gradus/train/distributed/distributed.hpp>

#include <gradus/lib/core/random.hpp>
#include <gradus/train/distributed/gradient_exchange.hpp>

#include <algorithm>

namespace gradus::distributed {
namespace {

/// An Error on each rank whose `description` is not rank 0's, which quotes the first line that differs.
void require_same(const char* what, const std::string& description) {
  std::string expected = description;
  broadcast_text(expected);
  if (expected == description) return;
  const auto same =
      static_cast<std::size_t>(std::ranges::mismatch(description, expected).in1 - description.begin());
  const std::size_t start = std::string_view(description).substr(0, same).rfind('\n') + 1;
  const auto line_of = [start](const std::string& text) {
    return start < text.size() ? text.substr(start, text.find('\n', start) - start) : "nothing more";
  };
  fail("DataParallel: the ", what, " differ: this rank has ", line_of(description), " where rank 0 has ",
       line_of(expected));
}

/// The tensors, and the layers too, since ReLU for Tanh shows in no tensor.
std::string describe(nn::Module& model) {
  std::string text;
  for (const Parameters& list : {model.parameters(), model.buffers()}) {
    for (const Parameter& p : list)
      text += join(p.name, ' ', p.dtype(), ' ', p.shape(), p.requires_grad() ? "" : " untrained", '\n');
  }
  for (const auto& [name, module] : model.named_modules())
    text += join(name, ' ', module->name(), '(', module->settings(), ")\n");
  return text;
}

}  // namespace

DataParallel::DataParallel(nn::Module& model, const DataParallelOptions& options)
    : parameters_(model.parameters()), buffers_(model.buffers()), options_(options) {
  optim::positive.check("DataParallel", "bucket_bytes", static_cast<double>(options.bucket_bytes));
  if (train::has_launcher() && communicator() == MPI_COMM_NULL)
    fail("DataParallel: under mpirun, make it inside distributed::run");
  if (size() == 1) return;
  require_same("models", describe(model));
  require_same("options", join("bucket_bytes ", options.bucket_bytes));
  for (const Parameter& p : parameters_) broadcast_values(p.mutable_array());
  share_buffers();
  default_generator().set_state(from_rank_0(default_generator().state()));
}

void DataParallel::shard(data::DataLoader& loader) {
  if (size() == 1) return;
  const data::DataLoaderOptions& o = loader.options();
  require_same("loaders", join(loader.dataset().size(), " samples in batches of ", o.batch_size,
                               o.shuffle ? ", shuffled" : "", o.drop_last ? ", dropping the last" : ""));
  loader.set_position(from_rank_0(loader.position()));
  loader.shard(rank(), size());
}

train::detail::Score DataParallel::scored_backward(int64_t rows, int64_t total_rows,
                                                   const optim::Closure& loss) {
  if (rows < 0 || rows > total_rows || total_rows == 0)
    fail("DataParallel: a rank can't have ", rows, " rows of ", total_rows);
  if (size() == 1) return Replicas::scored_backward(rows, total_rows, loss);

  // Each rank draws from a stream of its own. The shared one takes one draw, so it stays the same on all
  // ranks, and a checkpoint of it suits any number of them.
  const std::uint64_t seed = default_generator().next() + rank();
  const GeneratorGuard shared_stream;
  default_generator().manual_seed(seed);
  ops::LossObserver observer;
  const Tensor value = rows > 0 ? loss() : Tensor();
  // What this rank's loss counts for depends on what the other ranks' losses divided by.
  using train::detail::Score;
  const Score score = total(rows > 0 ? Score::of_batch(value, rows, observer) : Score());
  if (score.rows != static_cast<double>(total_rows)) {
    fail("DataParallel: the ranks have ", score.rows, " rows in all, not ", total_rows,
         "; was the loader given to shard()?");
  }
  GradientExchange exchange(parameters_, options_.bucket_bytes, value);
  if (rows > 0 && value.requires_grad()) score.part(value, rows, observer).backward();
  exchange.finish();
  return score;
}

void DataParallel::sum(std::span<double> values) {
  if (size() == 1) return;
  MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM,
                communicator());
}

void DataParallel::broadcast(StateDict& tensors) {
  if (size() > 1) broadcast_tensors(tensors);
}

void DataParallel::share_buffers() {
  if (size() == 1) return;
  for (const Parameter& buffer : buffers_) broadcast_values(buffer.mutable_array());
}

}  // namespace gradus::distributed
