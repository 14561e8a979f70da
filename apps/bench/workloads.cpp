// The benchmark's workloads on gradus, written as a user would write them.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <gradus/apps/bench/call_counter.hpp>
#include <gradus/apps/bench/worker.hpp>
#include <gradus/apps/support/models.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/gradus.hpp>

namespace gradus::bench {
namespace {

struct Job {
  std::string name;
  std::string folder;  ///< If given, the job serves `bench` and leaves its tensors there for the peers.
  double seconds = 2;
};

/// Each tensor's bytes under its name, and an index of types and shapes: a format that any peer can read.
void share(const Job& job, const StateDict& tensors) {
  if (job.folder.empty()) return;
  std::string index;
  for (const auto& [name, tensor] : tensors) {
    const Tensor dense = tensor.detach().contiguous();
    const auto bytes = dense.dtype() == DType::f32 ? std::as_bytes(dense.values<float>())
                                                   : std::as_bytes(dense.values<int64_t>());
    apps::save_text({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, job.folder + "/" + name);
    index += fmt::format("{} {} {}\n", name, to_string(dense.dtype()), fmt::join(dense.shape(), " "));
  }
  apps::save_text(index, job.folder + "/index");
}

template <class Step, class Read>
void measure(const Job& job, Step step, const Read& read) {
  const auto allocations_a_step = [&] {
    const int64_t before = heap_calls;
    seconds_a_step(step, 2);
    return counts_calls ? static_cast<double>(heap_calls - before) / 2 : -1;
  };
  // gradus is charged for all its memory, where a peer is charged for what it adds after starting.
  if (!job.folder.empty()) return serve(step, read, 0, allocations_a_step);

  const double first_loss = read(step(0));
  std::array<double, 7> rounds{};
  int64_t count = 1;
  while (seconds_a_step(step, count) * static_cast<double>(count) < job.seconds / 12) count += 1 + count / 2;
  for (double& round : rounds) round = seconds_a_step(step, count);
  std::ranges::sort(rounds);
  fmt::print("{}: {} us a step (best {}), first loss {:.6f}, {} allocations a step, peak {:.1f} MB\n",
             job.name, apps::rounded(1e6 * rounds[3]), apps::rounded(1e6 * rounds[0]), first_loss,
             allocations_a_step(), static_cast<double>(resident_memory("VmHWM:")) / 1e6);
}

template <class Model, class Loss>
void train(const Job& job, Model model, const Loss& loss_of, const Tensor& all_inputs,
           const Tensor& all_targets) {
  share(job, [&] {
    StateDict tensors = model.state_dict();
    tensors.insert({{"inputs", all_inputs}, {"targets", all_targets}});
    return tensors;
  }());
  std::array<Tensor, batch_count> inputs, targets;
  for (int batch = 0; batch < batch_count; ++batch) {
    inputs[batch] = all_inputs[batch];
    targets[batch] = all_targets[batch];
  }

  optim::Adam adam(model.parameters(), {.lr = 1e-4});
  const auto step = [&](int64_t batch) {
    adam.zero_grad();
    Tensor loss = loss_of(model(inputs[batch]), targets[batch]);
    loss.backward();
    adam.step();
    return loss;
  };
  measure(job, step, [](const Tensor& loss) { return loss.item(); });
}

template <class Model>
void regress(const Job& job, Model model, int64_t batch_size) {
  const Tensor inputs = randn({batch_count, batch_size, 5});
  train(job, std::move(model), nn::MSELoss(), inputs, randn({batch_count, batch_size, 1}));
}

template <class Model>
void classify(const Job& job, Model model, const Shape& input_shape) {
  const Tensor inputs = randn(input_shape);
  train(job, std::move(model), nn::CrossEntropyLoss(), inputs, randint(10, {batch_count, input_shape[1]}));
}

/// The update alone. The first tensor's mean product with its gradient stands in for a loss.
void update_only(const Job& job) {
  std::vector<Tensor> weights;
  StateDict shared;
  for (int i = 0; i < 100; ++i) {
    const Tensor& weight = weights.emplace_back(randn({100'000}).requires_grad_());
    weight.set_grad(randn_like(weight));
    shared.insert({{join("weight.", i), weight}, {join("grad.", i), weight.grad()}});
  }
  share(job, std::exchange(shared, {}));
  optim::Adam adam(weights, {.lr = 1e-4});
  const auto step = [&](int64_t /*batch*/) {
    adam.step();
    return weights[0];
  };
  measure(job, step, [](const Tensor& weight) { return mean(weight * weight.grad()).item(); });
}

/// For the machine's matrix peak.
void product(const Job& job, int64_t size) {
  const Tensor a = rand({size, size}), b = rand({size, size});
  share(job, {{"a", a}, {"b", b}});
  measure(
      job, [&](int64_t /*batch*/) { return matmul(a, b); }, [](const Tensor& c) { return c[0][0].item(); });
}

void run_workload(const Job& job) {
  manual_seed(0);
  if (job.name == "airfoil") return regress(job, nn::Linear(5, 1), 10);
  if (job.name == "tiny_mlp") return regress(job, apps::mlp<nn::Tanh>({5, 64, 64, 1}), 32);
  if (job.name == "mlp") return classify(job, apps::mlp({784, 256, 128, 10}), {batch_count, 64, 784});
  if (job.name == "wide_mlp")
    return classify(job, apps::mlp({1024, 2048, 2048, 10}), {batch_count, 256, 1024});
  if (job.name == "cnn") return classify(job, apps::cnn(), {batch_count, 64, 1, 28, 28});
  if (job.name == "lstm") return classify(job, apps::SequenceModel(32, 128, 10), {batch_count, 32, 50, 32});
  if (job.name == "gpt") {
    const Tensor text = randint(65, {batch_count, 12, 65});
    return train(job, apps::Gpt(), apps::next_token_loss, text.slice(2, 0, -1).clone(),
                 text.slice(2, 1).clone());
  }
  if (job.name == "adam_10m") return update_only(job);
  if (job.name == "product_768") return product(job, 768);
  if (job.name == "product_2048") return product(job, 2048);
  fail("there is no workload '", job.name, "'");
}

}  // namespace
}  // namespace gradus::bench

int main(int argc, char** argv) {
  gradus::bench::Job job;
  std::vector<std::string> names;
  gradus::apps::Program program("Times the benchmark's workloads on gradus alone.");
  program
      .option("NAME", names, "airfoil tiny_mlp mlp wide_mlp cnn gpt lstm adam_10m product_768 product_2048",
              {.required = true})
      .option("--seconds", job.seconds, "Roughly how long to time each", {.min = 0})
      .option("--serve", job.folder, "Take orders from bench, and leave the tensors in this folder");
  return program.run(argc, argv, [&] {
    for (const std::string& name : names) {
      job.name = name;
      gradus::bench::run_workload(job);
    }
  });
}
