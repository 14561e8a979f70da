#include <gradus/tests/fuzz/readers.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include <gradus/gradus.hpp>
#include <gradus/tests/data/gzip.hpp>
#include <gradus/train/sections.hpp>

namespace gradus::test {
namespace {

using namespace std::string_literals;
using Seeds = std::vector<std::string>;

// The path of a file in memory that now holds `bytes`.
std::string as_file(std::string_view bytes) {
  static const Descriptor file(memfd_create("input", 0));
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  return join("/proc/self/fd/", static_cast<int>(file));
}

// What `save(path)` writes.
template <class Save>
std::string saved_bytes(const Save& save) {
  const TemporaryFolder folder;
  save(folder / "seed");
  const InputFile file(folder / "seed");
  return file.read(0, file.size());
}

// A safetensors input may be a header, a NUL and the data, so that a mutation can change the header's length.
std::string as_safetensors_file(const std::string& bytes) {
  if (!bytes.starts_with("{\"")) return as_file(bytes);
  const std::uint64_t length = std::min(bytes.find('\0'), bytes.size());
  return as_file(std::string(reinterpret_cast<const char*>(&length), 8) +
                 std::string(bytes).erase(length, 1));
}

template <class Save>
std::string safetensors_seed(const Save& save) {
  std::string bytes = saved_bytes(save);
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), 8);
  return bytes.erase(0, 8).insert(length, 1, '\0');
}

void require(bool holds) {
  if (!holds) std::abort();
}

const std::string houses =
    "size,town,price\n1.5,Oslo,10\n2,Rome,NA\n,Oslo,30\n4,,40\n5,Rome,50\n6,Oslo,65.5\n";

void read_fuzzed_table(const std::string& bytes) {
  const data::Table table =
      data::read_table(as_file(bytes), {.dtype = bytes.size() % 2 == 0 ? DType::f32 : DType::f64});
  require(table.values.size(1) == std::ssize(table.columns));
  for (std::size_t i = 0; const double cell : table.values.to_vector<double>()) {
    const data::Column& column = table.columns[i++ % table.columns.size()];
    require(!std::isinf(cell) && !(column.kind == data::Column::Kind::text &&
                                   cell >= static_cast<double>(column.categories.size())));
  }
  try {
    const auto data = train::TabularData::from(table);
    static_cast<void>(train::Preprocessing::fit(data, data.rows).dataset(data.table, data.rows));
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): not every table has something to learn
  }
}

Seeds table_seeds() {
  return {houses, "\ufeffTitle;;\r\n\r\na;b;c\r\n1,5;\"x;\"\"y\"\"\r\nz\";1.200,5\r\n\u22122;w;3e-05\r\n",
          "# x y\n  1.5e+00 -2\n3\t4\n", "1\t2\t\r3\t\t\r5\t6\t\r",
          saved_bytes([](const std::string& path) { write_gzipped(path, houses); })};
}

Seeds npy_seeds() {
  Seeds seeds;
  for (const auto& file : std::filesystem::directory_iterator(fixture_path("npy")))
    seeds.push_back(read_file(file.path()));
  std::ranges::sort(seeds);
  return seeds;
}

Seeds idx_seeds() {
  const std::string images = "\0\0\x08\3\0\0\0\2\0\0\0\1\0\0\0\2\0\xff\x33\x66"s;
  return {images, "\0\0\x0d\1\0\0\0\1\x3f\xc0\0\0"s,
          saved_bytes([&](const std::string& path) { write_gzipped(path, images); })};
}

Seeds safetensors_seeds() {
  const auto copy_fixture = [](const std::string& path) {
    std::filesystem::copy(fixture_path("stored_types.safetensors"), path);
  };
  const auto save_small = [](const std::string& path) {
    save_safetensors({{"w", ones({2, 1})}}, path, {{"a", "b"}});
  };
  return {safetensors_seed(copy_fixture), safetensors_seed(save_small), saved_bytes(save_small)};
}

// A small run with every part that a checkpoint holds.
struct FuzzedRun {
  nn::Sequential net{nn::Linear(2, 2), nn::BatchNorm1d(2)};
  std::unique_ptr<optim::Optimizer> optimizer;
  optim::StepLR schedule{*optimizer, 2};
  optim::AveragedWeights average{net.parameters()};
  data::DataLoader loader{data::TensorDataset(randn({4, 2}), randn({4, 2})),
                          {.batch_size = 2, .shuffle = true}};

  explicit FuzzedRun(const std::string& name) : optimizer(optim::make(name, net.parameters())) {}
};

const std::array checkpointed_optimizers{"adam", "soap", "lbfgs"};

void read_fuzzed_checkpoint(const std::string& bytes) {
  const train::Checkpoint checkpoint(as_safetensors_file(bytes));
  const auto is_named = [&](const char* name) {
    return bytes.find(join("fuzzed ", name)) != std::string::npos;
  };
  const auto* name = std::ranges::find_if(checkpointed_optimizers, is_named);
  manual_seed(0);
  FuzzedRun run(name != checkpointed_optimizers.end() ? *name : "adam");
  checkpoint.restore({&run.net, run.optimizer.get(), &run.schedule, &run.loader, &run.average});
  train::History::from_state_dict(train::section(checkpoint.extra().tensors, "fit.history."));

  const data::Batch batch = run.loader.next();
  run.optimizer->step([&] { return mse_loss(run.net(batch.inputs), batch.targets); });
  run.schedule.step();
  run.average.update();
}

Seeds checkpoint_seeds() {
  Seeds seeds;
  for (const char* name : checkpointed_optimizers) {
    seeds.push_back(safetensors_seed([&](const std::string& path) {
      manual_seed(0);
      FuzzedRun run(name);
      train::fit(run.net, *run.optimizer, run.loader, nn::MSELoss(),
                 {.steps = 3,
                  .schedule = &run.schedule,
                  .averaged_weights = &run.average,
                  .checkpoint = path,
                  .metadata = {{"by", join("fuzzed ", name)}}});
    }));
  }
  return seeds;
}

void read_fuzzed_model(const std::string& bytes) {
  const auto model = train::TabularModel::load(as_safetensors_file(bytes));
  require(model.predict_file(as_file(houses)).values.size(0) == 6);
  static_cast<void>(model.predict_file(as_file("1.5,Oslo,3\n")));
}

Seeds model_seeds() {
  Seeds seeds;
  for (const char* target : {"price", "town"}) {
    const auto data = train::TabularData::read(as_file(houses), {.targets = {target}});
    const auto preprocessing = train::Preprocessing::fit(data, data.rows);
    const train::TabularModel model{preprocessing, train::tabular_network(preprocessing, {2})};
    seeds.push_back(safetensors_seed([&](const std::string& path) { model.save(path); }));
  }
  return seeds;
}

void read_fuzzed_spec(const std::string& text) {
  const optim::Spec spec = optim::parse_spec(text);
  const Tensor weight = ones({2, 2}).requires_grad_();
  const auto optimizer = spec.make({weight});
  try {
    require(optim::make(join(spec.entry.name, ':', optimizer->settings()), {weight})->settings() ==
            optimizer->settings());
  } catch (const Error&) {
    std::abort();
  }
}

Seeds spec_seeds() {
  Seeds seeds;
  for (const optim::Entry& entry : optim::catalogue()) {
    seeds.push_back(join(entry.name, ':', entry.make({ones({2, 2}).requires_grad_()})->settings()));
  }
  return seeds;
}

}  // namespace

const std::vector<FuzzedReader>& fuzzed_readers() {
  static const std::vector<FuzzedReader> readers{
      {"table", read_fuzzed_table, table_seeds},
      {"npy", [](const std::string& bytes) { load_npy(as_file(bytes)); }, npy_seeds},
      {"idx", [](const std::string& bytes) { data::read_idx(as_file(bytes)); }, idx_seeds},
      {"safetensors", [](const std::string& bytes) { load_safetensors(as_safetensors_file(bytes)); },
       safetensors_seeds},
      {"checkpoint", read_fuzzed_checkpoint, checkpoint_seeds},
      {"model", read_fuzzed_model, model_seeds},
      {"spec", read_fuzzed_spec, spec_seeds}};
  return readers;
}

}  // namespace gradus::test
