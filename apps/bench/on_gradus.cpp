// bench_workloads: runs workloads on gradus, by itself or under the control of `bench`.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <optional>

#include <gradus/apps/bench/call_counter.hpp>
#include <gradus/apps/bench/protocol.hpp>
#include <gradus/apps/bench/workloads.hpp>
#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/support.hpp>

namespace gradus::bench {
namespace {

struct Job {
  std::vector<std::string> names;
  double seconds = 2;
  std::optional<int64_t> steps;
  bool bfloat16 = false, serve = false;
  std::string export_folder;
};

/// Each tensor's bytes under its name, and an index of types and shapes: a format that any peer can read.
void export_tensors(const StateDict& tensors, const std::string& folder) {
  std::string index;
  for (const auto& [name, tensor] : tensors) {
    const Tensor dense = tensor.detach().contiguous();
    const auto bytes = dense.dtype() == DType::f32 ? std::as_bytes(dense.values<float>())
                                                   : std::as_bytes(dense.values<int64_t>());
    apps::save_text({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, join(folder, '/', name));
    index += fmt::format("{} {} {}\n", name, to_string(dense.dtype()), fmt::join(dense.shape(), " "));
  }
  apps::save_text(index, folder + "/index");
}

/// The seconds of a step in each of several rounds, least first.
template <class Step>
std::vector<double> time_rounds(Step& step, const Job& job) {
  if (job.steps) return {seconds_a_step(step, *job.steps)};
  std::vector<double> rounds(7);
  int64_t count = 1;
  while (seconds_a_step(step, count) * static_cast<double>(count) < job.seconds / 12) count += 1 + count / 2;
  for (double& round : rounds) round = seconds_a_step(step, count);
  std::ranges::sort(rounds);
  return rounds;
}

void run_workload(const std::string& name, const Job& job) {
  if (job.bfloat16) set_float32_matmul_precision(Precision::medium);
  const std::unique_ptr<Workload> workload = make_workload(name);
  int64_t allocations = 0;  // Of the latest step.
  const auto step = [&](int64_t batch) {
    const int64_t before = heap_calls;
    Tensor result = workload->step(batch);
    allocations = heap_calls - before;
    return result;
  };
  const auto loss = [&](const Tensor& result) { return workload->loss(result); };
  const auto latest_allocations = [&] { return counts_calls ? allocations : -1; };
  if (!job.export_folder.empty()) export_tensors(workload->tensors(), job.export_folder);
  // gradus is charged for all its memory, where a peer is charged for what it adds after starting.
  if (job.serve) return serve(step, loss, 0, latest_allocations);

  const double first_loss = loss(step(0));
  const std::vector<double> rounds = time_rounds(step, job);
  const double median = rounds[rounds.size() / 2];
  fmt::print(
      "{}: {} us a step (best {}), {:.0f} GFLOP/s, first loss {:.6f}, {} allocations a step, peak {:.1f} "
      "MB\n",
      name, apps::rounded(1e6 * median), apps::rounded(1e6 * rounds[0]),
      find_workload(name).flops / median / 1e9, first_loss, latest_allocations(),
      static_cast<double>(resident_memory("VmHWM:")) / 1e6);
}

}  // namespace
}  // namespace gradus::bench

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): run() catches what input can cause
  gradus::bench::Job job;
  const auto app = gradus::apps::make_app("Times the benchmark's workloads on gradus alone.");
  app->add_option("NAME", job.names, "The workloads")
      ->required()
      ->check(CLI::IsMember(gradus::bench::workload_names()));
  app->add_option("--seconds", job.seconds, "Roughly how long to time each")
      ->check(gradus::apps::at_least(0));
  app->add_option("--steps", job.steps, "Time exactly so many steps after the first, as for a profiler")
      ->check(gradus::apps::at_least(1));
  app->add_flag("--bfloat16", job.bfloat16, "Round the factors of products to bfloat16");
  app->add_option("--export", job.export_folder,
                  "Leave the weights and batches in this folder, for the peers");
  app->add_flag("--serve", job.serve, "Take orders from bench");
  return gradus::apps::run(*app, argc, argv, [&] {
    for (const std::string& name : job.names) gradus::bench::run_workload(name, job);
  });
}
