// Latency at batch 1 beside a training thread, threads beside a busy process, and how time and memory grow.

#include <gradus/apps/bench/call_counter.hpp>
#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/models.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/gradus.hpp>
#include <gradus/lib/runtime/system.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <functional>
#include <thread>

#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

using namespace gradus;

double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss / 1024.0;
}

/// Runs `measure` in a process of its own, whose peak memory starts afresh.
template <class Measure>
auto in_new_process(const Measure& measure) {
  using Result = decltype(measure());
  void* shared = mmap(nullptr, sizeof(Result), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const pid_t child = shared == MAP_FAILED ? -1 : fork();
  if (child == 0) {
    new (shared) Result(measure());
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0) fail("a measurement failed");
  const Result result = *static_cast<Result*>(shared);
  munmap(shared, sizeof(Result));
  return result;
}

void train_step(nn::Module& net, optim::Optimizer& optimizer, const Tensor& x) {
  optimizer.zero_grad();
  mean(square(net(x))).backward();
  optimizer.step();
}

struct Model {
  const char* name;
  std::function<std::unique_ptr<nn::Module>()> make;
  std::function<Tensor(int64_t batch)> input;
};

template <class Net>
std::unique_ptr<nn::Module> boxed(Net net) {
  return std::make_unique<Net>(std::move(net));
}

const std::vector<Model> models = {
    {"tiny_mlp", [] { return boxed(apps::mlp<nn::Tanh>({5, 64, 64, 1})); },
     [](int64_t n) { return randn({n, 5}); }},
    {"mlp", [] { return boxed(apps::mlp({784, 256, 128, 10})); }, [](int64_t n) { return randn({n, 784}); }},
    {"cnn", [] { return boxed(apps::cnn()); }, [](int64_t n) { return randn({n, 1, 28, 28}); }},
    {"lstm", [] { return boxed(apps::SequenceModel(32, 128, 10)); },
     [](int64_t n) { return randn({n, 50, 32}); }},
    {"gpt", [] { return boxed(apps::Gpt()); }, [](int64_t n) { return randint(65, {n, 64}); }}};

/// The median and the 99.9th percentile in microseconds, and all the timed calls' allocations and locks.
std::array<double, 4> latency(const Model& model, int calls) {
  const std::jthread trainer([&model](const std::stop_token& stop) {
    const ThreadLimit limit(1);
    const auto net = model.make();
    optim::Adam adam(net->parameters(), {.lr = 1e-4});
    for (const Tensor x = model.input(12); !stop.stop_requested();) train_step(*net, adam, x);
  });
  const ThreadLimit limit(1);
  const NoGrad inference;
  const auto net = model.make();
  net->eval();
  const Tensor x = model.input(1);
  std::vector<double> times(calls);
  for (int i = 0; i < 100; ++i) (*net)(x);
  const int64_t allocations = bench::own_heap_calls, locks = bench::own_lock_calls;
  for (double& time : times) {
    const double start = os::seconds();
    (*net)(x);
    time = (os::seconds() - start) * 1e6;
  }
  const auto since = [](int64_t now, int64_t before) {
    return bench::counts_calls ? static_cast<double>(now - before) : NAN;
  };
  std::sort(times.begin(), times.end());
  return {times[calls / 2], times[calls - 1 - calls / 1000], since(bench::own_heap_calls, allocations),
          since(bench::own_lock_calls, locks)};
}

/// A child process that keeps one core busy until the end of the scope.
class BusyProcess {
 public:
  BusyProcess() {
    if (id_ < 0) fail("could not start a busy process");
    if (id_ > 0) return;
    while (getppid() == parent_) {
    }
    _exit(0);
  }
  BusyProcess(const BusyProcess&) = delete;
  BusyProcess& operator=(const BusyProcess&) = delete;
  ~BusyProcess() {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }

 private:
  pid_t parent_ = getpid(), id_ = fork();
};

/// With a third core, two threads and a rival would never meet.
void keep_to_two_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) != 0) fail("could not list the cores");
  for (int core = CPU_SETSIZE - 1; CPU_COUNT(&cores) > 2; --core) CPU_CLR(core, &cores);
  if (sched_setaffinity(0, sizeof(cores), &cores) != 0) fail("could not choose two cores");
}

/// The mean microseconds of a training step on one thread and on two, and their ratio.
std::array<double, 3> beside_a_busy_process(const Model& model) {
  keep_to_two_cores();
  const BusyProcess rival;
  const auto net = model.make();
  optim::Adam adam(net->parameters(), {.lr = 1e-4});
  const Tensor x = model.input(32);
  train_step(*net, adam, x);
  constexpr int turns = 3;
  std::array<double, 2> times{};
  for (int turn = 0; turn < 2 * turns; ++turn) {
    set_num_threads(1 + turn % 2);
    const double start = os::seconds();
    int64_t steps = 0;
    for (; os::seconds() - start < 0.4; ++steps) train_step(*net, adam, x);
    times[turn % 2] += (os::seconds() - start) * 1e6 / static_cast<double>(steps * turns);
  }
  return {times[0], times[1], times[1] / times[0]};
}

/// The peak memory after each third of a run whose batch size keeps changing.
std::array<double, 3> memory_over_changing_batches(const Model& model, int steps) {
  const double before = peak_megabytes();
  const auto net = model.make();
  optim::Adam adam(net->parameters(), {.lr = 1e-4});
  std::array<double, 3> peaks{};
  for (double& peak : peaks) {
    for (int step = 0; step < steps / 3; ++step)
      train_step(*net, adam, model.input(1 + default_generator().below(24)));
    peak = peak_megabytes() - before;
  }
  return peaks;
}

/// The milliseconds of a GPT's training step, and the megabytes that training adds.
std::array<double, 2> gpt_cost(int64_t batch, const apps::GptOptions& size) {
  const double before = peak_megabytes();
  apps::Gpt net(size);
  optim::Adam adam(net.parameters());
  const Tensor x = randint(size.vocabulary, {batch, size.context});
  std::array<double, 5> times{};
  for (double& time : times) {
    const double start = os::seconds();
    train_step(net, adam, x);
    time = (os::seconds() - start) * 1e3;
  }
  std::sort(times.begin(), times.end());
  return {times[2], peak_megabytes() - before};
}

template <std::size_t N>
std::vector<std::string> row(const std::string& name, const std::array<double, N>& values) {
  std::vector<std::string> cells = {name};
  for (const double value : values) cells.push_back(fmt::format("{:.{}f}", value, value < 20 ? 2 : 0));
  return cells;
}

void measure(int calls, int steps) {
  apps::Table latencies{{"batch 1, beside training", "median us", "99.9% us", "heap allocations", "locks"}};
  apps::Table memory{{"batches of 1 to 24", "MB after 1/3", "after 2/3", "at the end"}};
  apps::Table crowded{{"batch 32, beside a busy process", "us on 1 thread", "on 2", "ratio"}};
  for (const Model& model : models) {
    crowded.rows.push_back(row(model.name, in_new_process([&] { return beside_a_busy_process(model); })));
    latencies.rows.push_back(row(model.name, in_new_process([&] { return latency(model, calls); })));
    memory.rows.push_back(
        row(model.name, in_new_process([&] { return memory_over_changing_batches(model, steps); })));
  }
  apps::Table growth{{"gpt", "ms a step", "MB", "times the time", "times the memory"}};
  const auto base = in_new_process([] { return gpt_cost(12, {}); });
  const auto add = [&](const char* name, std::array<double, 2> cost) {
    growth.rows.push_back(row(name, std::array{cost[0], cost[1], cost[0] / base[0], cost[1] / base[1]}));
  };
  add("batch 12, 4 blocks, context 64", base);
  add("ten times the batch", in_new_process([] { return gpt_cost(120, {}); }));
  add("ten times the depth", in_new_process([] { return gpt_cost(12, {.blocks = 40}); }));
  add("ten times the context", in_new_process([] { return gpt_cost(12, {.context = 640}); }));
  fmt::print("{}\n{}\n{}\n{}", to_string(latencies), to_string(crowded), to_string(memory),
             to_string(growth));
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  int calls = 5000, steps = 300;
  const auto app =
      apps::make_app("Measures latency, threads on a busy machine, and how time and memory grow.");
  app->add_option("--calls", calls, "Timed calls of each model")->check(apps::at_least(1));
  app->add_option("--steps", steps, "Training steps with changing batch sizes")->check(apps::at_least(3));
  return apps::run(*app, argc, argv, [&] { measure(calls, steps); });
}
