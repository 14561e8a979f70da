// One rank of the jobs that distributed_test.cpp starts: `distributed_worker SCENARIO`. It leaves what it
// found in RANK.safetensors.

#include <gradus/gradus.hpp>
#include <gradus/tests/train/uneven_losses.hpp>
#include <gradus/train/distributed/distributed.hpp>

#include <csignal>
#include <cstdio>

using namespace gradus;

namespace {

/// 37 rows make batches of 9, 9, 9, 9 and 1: uneven shares, and ranks with none.
data::TensorDataset rows(std::uint64_t seed) {
  Generator random(seed);
  const Tensor x = randn({37, 3}, random, DType::f64);
  return {x, sum(sin(x), {1}, true)};
}

/// `rare` serves only a few rows, so that often some ranks use it and at times none. Nothing uses `idle`.
struct Network : nn::Layer<Network> {
  explicit Network(int64_t width = 6)
      : body{nn::Linear(3, width), nn::Tanh(), nn::Linear(width, width), nn::Tanh(), nn::Linear(width, 1)} {
    to(DType::f64);
  }
  Tensor forward(const Tensor& x) {
    const Tensor special = x.slice(1, 0, 1) > 1.2;
    return any(special).item() != 0 ? body(x) + special * sum(x * rare, {1}, true) : body(x);
  }
  void members(nn::Visitor& visit) override {
    visit("body", body);
    visit("rare", rare);
    visit("idle", idle);
  }

  nn::Sequential body;
  Tensor rare = nn::parameter(randn({3}));
  nn::Linear idle{2, 2};
};

using Callback = std::function<void(train::Progress&)>;

void fit(nn::Module& model, const std::string& spec, train::FitOptions options, StateDict& found) {
  distributed::DataParallel parallel(model, {.bucket_bytes = 200});
  const auto optimizer = optim::make(spec, model.parameters());
  optim::CosineAnnealingLR schedule(*optimizer, 60);
  data::DataLoader loader(rows(1), {.batch_size = 9, .shuffle = true}),
      validation(rows(2), {.batch_size = 12});
  options.steps = 50;
  options.validation = &validation;
  options.metrics = {
      {"mae", [](const Tensor& outputs, const Tensor& targets) { return l1_loss(outputs, targets); }}};
  options.schedule = &schedule;
  options.clip_norm = 1;
  options.replicas = &parallel;
  const train::History history = train::fit(model, *optimizer, loader, nn::MSELoss(), options);
  for (const auto& [name, tensor] : model.state_dict()) found[join(spec, ' ', name)] = tensor;
  for (const char* name : {"step", "loss", "validation_loss", "mae"})
    found[join(spec, ' ', name)] = tensor(history.column(name));
}

void fit_network(const std::string& spec, const train::FitOptions& options, StateDict& found) {
  manual_seed(distributed::rank());  // Only rank 0's weights and order may count.
  Network model;
  fit(model, spec, options, found);
}

/// Two batches' gradients, added up in a loop of the program's own.
void accumulate(StateDict& found) {
  manual_seed(distributed::rank());
  Network model;
  model.body.parameters()[0].requires_grad_(false);
  distributed::DataParallel parallel(model);
  data::DataLoader loader(rows(1), {.batch_size = 20});
  parallel.shard(loader);
  for (const data::Batch& batch : loader) {
    parallel.backward(loader.local_batch_size(), loader.global_batch_size(),
                      [&] { return mse_loss(model(batch.inputs), batch.targets); });
  }
  for (const Parameter& p : model.parameters()) {
    if (p.grad().defined()) found["gradient " + p.name] = p.grad();
  }
}

/// Losses whose divisors differ from rank to rank. Some ranks get only padding, and some no rows.
void fit_uneven(StateDict& found) {
  for (const auto& [name, loss] : test::uneven_losses()) {
    manual_seed(0);
    nn::Conv1d model(2, 4, 1);
    model.to(DType::f64);
    distributed::DataParallel parallel(model);
    optim::SGD sgd(model.parameters(), {.lr = 0.01});
    data::DataLoader loader(test::padded_sequences(), {.batch_size = 3});
    const train::History history = train::fit(model, sgd, loader, loss,
                                              {.epochs = 2,
                                               .validation = &loader,
                                               .metrics = {{"accuracy", train::accuracy}},
                                               .replicas = &parallel});
    found[name + " weight"] = model.weight.detach();
    for (const char* column : {"loss", "validation_loss", "accuracy"})
      found[join(name, ' ', column)] = tensor(history.column(column));
  }
}

/// Dropout and BatchNorm, with a checkpoint every 4 steps.
void fit_noisy(const Callback& on_step, StateDict& found) {
  manual_seed(distributed::rank());
  nn::Sequential model{nn::Linear(3, 6), nn::Unflatten(1, {2, 3}), nn::BatchNorm1d(2),
                       nn::Flatten(),    nn::Dropout(0.3),         nn::Linear(6, 1)};
  model.to(DType::f64);
  fit(model, "adam:lr=0.02",
      {.checkpoint = "noisy", .resume = true, .checkpoint_every = 4, .on_step = on_step}, found);
}

/// Does something on the last rank, after step 23.
Callback on_last_rank(const Callback& action) {
  return [action](train::Progress& progress) {
    if (progress.step == 23 && distributed::rank() == distributed::world_size() - 1) action(progress);
  };
}

void play(const std::string& scenario, StateDict& found) {
  const auto resumable = [&](const Callback& on_step) {
    fit_network("adam:lr=0.02",
                {.checkpoint = "run", .resume = true, .checkpoint_every = 4, .on_step = on_step}, found);
  };
  if (scenario == "match") {
    for (const optim::Entry& entry : optim::catalogue()) {
      // SOAP's basis for a matrix of low rank depends on rounding, so here it rotates only a side of full
      // rank.
      if (entry.name == "soap") fit_network("soap:max_precondition_dim=3", {}, found);
      if (entry.name != "soap" && !entry.usage.full_batch) fit_network(entry.name, {}, found);
    }
    fit_network("adam:lr=0.3", {.record_every = 2, .patience = 2}, found);
    accumulate(found);
    fit_uneven(found);
  } else if (scenario == "resume") {
    resumable({});
  } else if (scenario == "kill") {
    resumable(on_last_rank([](train::Progress&) { std::raise(SIGKILL); }));
  } else if (scenario == "throw") {
    resumable(on_last_rank([](train::Progress&) { fail("the disk is on fire"); }));
  } else if (scenario == "noisy") {
    fit_noisy({}, found);
  } else if (scenario == "noisy-stop") {
    fit_noisy(on_last_rank([](train::Progress& progress) { progress.stop = true; }), found);
  } else if (scenario == "differ") {
    Network model(6 + distributed::rank());
    fit(model, "adam", {}, found);
  } else if (scenario == "other-data") {
    Network model;
    distributed::DataParallel parallel(model);
    optim::SGD sgd(model.parameters());
    data::DataLoader loader(rows(distributed::rank()));
    train::fit(model, sgd, loader, nn::MSELoss(), {.steps = 1, .replicas = &parallel});
  } else if (scenario == "lbfgs") {
    fit_network("lbfgs", {}, found);
  } else {
    nn::Linear model(1, 1);
    distributed::DataParallel(model).backward(1, distributed::world_size(),
                                              [&] { return sum(model(found["draw"] = rand({1, 1}))); });
    found["threads"] = tensor(get_num_threads());
    std::printf("printed by rank %d\n", distributed::rank());
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {  // NOLINT(bugprone-exception-escape): the test reads how it ended
  distributed::run([&] {
    StateDict found;
    play(argv[1], found);
    save_safetensors(found, join(distributed::rank(), ".safetensors"));
  });
}
