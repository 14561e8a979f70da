// Finds out which SIMD target the processor runs.
#include <gradus/lib/kernels/simd/target.hpp>

#include <gradus/lib/core/error.hpp>

#include <hwy/highway.h>

#include <array>
#include <cstdlib>

namespace gradus::kernel {
namespace {

struct Choice {
  std::string_view name;
  SimdTarget target;
  std::int64_t bits;
};

constexpr std::array<Choice, 4> widest_first{{{"avx512", SimdTarget::avx512, HWY_AVX3},
                                              {"avx2", SimdTarget::avx2, HWY_AVX2},
                                              {"neon", SimdTarget::neon, HWY_BASELINE_NEON},
                                              {"portable", SimdTarget::portable, HWY_EMU128 | HWY_SCALAR}}};

// Not hwy::SupportedTargets(), which overwrites the target that the program has chosen for its own code.
std::int64_t runnable_targets() {
  std::int64_t targets = HWY_STATIC_TARGET;
#if HWY_ARCH_X86
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2")) {
    targets |= HWY_AVX2;
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw")) {
      targets |= HWY_AVX3;
    }
  }
#endif
  return targets & HWY_TARGETS;
}

const Choice* choose() {
  const char* variable = std::getenv("GRADUS_SIMD");
  const std::string_view wanted = variable != nullptr ? variable : "";
  std::string names;
  for (const Choice& choice : widest_first) {
    if ((choice.bits & runnable_targets()) == 0) continue;
    if (wanted.empty() || choice.name == wanted) return &choice;
    names += join(" ", choice.name);
  }
  fail("GRADUS_SIMD is '", wanted, "', but this machine runs only:", names);
}

const Choice& chosen() {
  return *cached([] { return choose(); });
}

}  // namespace

SimdTarget simd_target() { return chosen().target; }

std::size_t dispatch_index() {
  hwy::ChosenTarget ours;
  ours.Update(chosen().bits);
  return ours.GetIndex();
}

}  // namespace gradus::kernel
