// The table of systems, and how each is prepared and started.

#include <gradus/apps/bench/systems.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <span>

#include <gradus/apps/bench/targets.hpp>
#include <gradus/apps/support/process.hpp>

namespace gradus::bench {
namespace {

using enum WorkloadKind;

constexpr int not_installed_status = 3;  // Of peer.sh.

bool every_workload(const WorkloadInfo& /*workload*/) { return true; }
bool all_but_products(const WorkloadInfo& workload) { return workload.kind != product; }
bool small_models(const WorkloadInfo& workload) { return workload.kind == small_model; }
bool has_bfloat16_target(const WorkloadInfo& workload) { return target_of(workload.name).bfloat16 > 0; }

/// The update alone is one fused kernel already; compiled, it takes ten times as long.
bool training_steps(const WorkloadInfo& workload) {
  return workload.kind == architecture || (workload.kind == small_model && workload.name != "adam_10m");
}
bool on_jax(const WorkloadInfo& workload) { return workload.kind != inference && workload.name != "mobile"; }
/// Inside a loop, XLA's convolutions take twenty times as long.
bool on_jax_scan(const WorkloadInfo& workload) {
  return workload.kind == small_model && workload.name != "adam_10m" && workload.name != "cnn";
}
bool on_mlpack(const WorkloadInfo& workload) {
  return workload.kind == product ||
         (workload.kind == small_model && workload.name != "gpt" && workload.name != "lstm");
}

struct Form {
  const char* name;
  Family family;
  bool (*takes_part_in)(const WorkloadInfo&);
  Arithmetic arithmetic = Arithmetic::f32;
};

/// Those that are slowest to start come first, so that the others start beside them.
constexpr Form forms[] = {{"gradus", Family::gradus, every_workload},
                          {"gradus-blas", Family::gradus, every_workload},
                          {"compiled", Family::pytorch, training_steps},
                          {"compiled-openblas", Family::pytorch, training_steps},
                          {"pytorch", Family::pytorch, every_workload},
                          {"pytorch-openblas", Family::pytorch, every_workload},
                          {"pytorch-stock", Family::pytorch, all_but_products},
                          {"jax-jit", Family::other, on_jax},
                          {"jax-scan", Family::other, on_jax_scan},
                          {"mlpack", Family::other, on_mlpack},
                          {"libtorch", Family::other, small_models},
                          {"libtorch-openblas", Family::other, small_models},
                          {"gradus-bf16", Family::gradus, has_bfloat16_target, Arithmetic::bfloat16},
                          {"autocast-compiled", Family::pytorch, has_bfloat16_target, Arithmetic::bfloat16},
                          {"autocast", Family::pytorch, has_bfloat16_target, Arithmetic::bfloat16}};

/// Linux calls the feature avx512_bf16 on x86, and bf16 on Arm.
bool processor_has_bfloat16() {
  std::ifstream features("/proc/cpuinfo");
  for (std::string word; features >> word;) {
    if (word == "avx512_bf16" || word == "bf16") return true;
  }
  return false;
}

std::vector<std::string> gradus_command(const Form& form, const std::string& tensor_folder) {
  const std::string program =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / "bench_workloads";
  if (form.arithmetic == Arithmetic::bfloat16) return {program, "--serve", "--bfloat16"};
  if (std::string_view(form.name) == "gradus-blas")
    return {"env", "GRADUS_PRODUCTS=blas", program, "--serve"};
  return {program, "--serve", "--export", tensor_folder};
}

/// False if the peer is not installed.
bool prepare_peer(const std::string& name, const SystemOptions& options) {
  fmt::print("Preparing {}: ", name);
  std::fflush(stdout);
  const apps::ProcessResult prepared =
      apps::Process({GRADUS_PEER_SCRIPT, options.environments, name, options.install ? "install" : "prepare"})
          .wait();
  if (prepared.status == not_installed_status) {
    fmt::print("left out, as it is not in {}; 'make bench ARGS=--install' gets it\n", options.environments);
    return false;
  }
  if (prepared.status != 0) fail("could not prepare ", name, ":\n", prepared.err);
  fmt::print("{}", prepared.out);
  return true;
}

}  // namespace

std::vector<std::string> peer_names() {
  std::vector<std::string> names;
  for (const Form& form : std::span(forms).subspan(1)) names.emplace_back(form.name);
  return names;
}

std::vector<System> prepare_systems(const SystemOptions& options, const std::string& tensor_folder) {
  const bool has_bfloat16 = processor_has_bfloat16();
  if (!has_bfloat16)
    fmt::print("This processor has no bfloat16 instruction, so that comparison is skipped.\n");
  std::vector<System> systems;
  for (const Form& form : forms) {
    const bool is_chosen = systems.empty() || std::ranges::count(options.peers, form.name) > 0;
    if (!is_chosen || (form.arithmetic == Arithmetic::bfloat16 && !has_bfloat16)) continue;
    if (form.family == Family::gradus) {
      systems.push_back({form.name, form.family, form.arithmetic, gradus_command(form, tensor_folder)});
    } else if (prepare_peer(form.name, options)) {
      systems.push_back({form.name,
                         form.family,
                         form.arithmetic,
                         {GRADUS_PEER_SCRIPT, options.environments, form.name, "run", tensor_folder}});
    }
  }
  return systems;
}

std::vector<System> systems_for(const WorkloadInfo& workload, std::vector<System> systems) {
  for (const Form& form : forms) {
    if (form.takes_part_in(workload)) continue;
    std::erase_if(systems, [&](const System& system) { return system.name == form.name; });
  }
  return systems;
}

}  // namespace gradus::bench
