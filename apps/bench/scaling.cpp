// How much faster several ranks train the cnn workload than one: mpirun -n 2 bench_scaling.

#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/models.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/lib/runtime/system.hpp>
#include <gradus/train/distributed/distributed.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <thread>

using namespace gradus;

namespace {

constexpr int64_t rows_per_rank = 64, steps_per_round = 16;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

void measure(int rounds, int threads) {
  set_num_threads(threads);
  manual_seed(0);
  nn::Sequential net = apps::cnn();
  optim::Adam adam(net.parameters(), {.lr = 1e-4});
  const Tensor images = randn({steps_per_round, rows_per_rank, 1, 28, 28}),
               labels = randint(10, {steps_per_round, rows_per_rank});
  distributed::DataParallel ranks(net);
  train::Replicas alone;

  const auto seconds_a_step = [&](train::Replicas& replicas) {
    const double started = os::seconds();
    for (int64_t i = 0; i < steps_per_round; ++i) {
      adam.zero_grad();
      replicas.backward(rows_per_rank, rows_per_rank * replicas.size(),
                        [&] { return cross_entropy(net(images[i]), labels[i]); });
      adam.step();
    }
    return (os::seconds() - started) / steps_per_round;
  };
  const auto meet = [&] {
    std::array nothing{0.0};
    ranks.sum(nothing);
  };

  // The three take turns, so that a machine whose speed drifts treats them alike.
  std::vector<double> one, apart, together;
  seconds_a_step(ranks);
  for (int round = 0; round < rounds; ++round) {
    together.push_back(seconds_a_step(ranks));
    apart.push_back(seconds_a_step(alone));
    meet();
    if (ranks.rank() == 0) {
      one.push_back(seconds_a_step(alone));
    } else {  // A rank that waits in MPI keeps its core busy.
      std::this_thread::sleep_for(std::chrono::duration<double>(apart.back() * steps_per_round));
    }
    meet();
  }
  if (ranks.rank() > 0) return;

  const auto show = [&](const std::string& label, const std::vector<double>& seconds, int count) {
    std::vector<double> gains(rounds);
    std::ranges::transform(one, seconds, gains.begin(),
                           [count](double base, double own) { return count * base / own; });
    fmt::print("{:<34}{:6.2f} ms a step, {:.2f}x the images a second\n", label, 1e3 * median_of(seconds),
               median_of(gains));
  };
  show("1 rank", one, 1);
  show(join(ranks.size(), " ranks that exchange nothing"), apart, ranks.size());
  show(join(ranks.size(), " ranks that train together"), together, ranks.size());
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  int rounds = 31, threads = 1;
  const auto app = apps::make_app(
      "Under mpirun, times a step of the cnn workload on one rank and on all, with 64 images a rank.");
  app->add_option("--rounds", rounds, "Rounds of 16 steps; the medians are shown")->check(apps::at_least(1));
  app->add_option("--threads", threads, "Threads of each rank")->check(apps::at_least(1));
  return apps::run(*app, argc, argv, [&] { distributed::run([&] { measure(rounds, threads); }); });
}
