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
                                              {"neon", SimdTarget::neon, HWY_NEON},
                                              {"portable", SimdTarget::portable, HWY_EMU128 | HWY_SCALAR}}};

SimdTarget choose() {
  const char* wanted = std::getenv("GRADUS_SIMD");
  const std::int64_t available = (hwy::SupportedTargets() | HWY_STATIC_TARGET) & HWY_TARGETS;
  std::string names;
  for (const Choice& choice : widest_first) {
    if ((choice.bits & available) == 0) continue;
    if (wanted == nullptr || *wanted == '\0' || choice.name == wanted) {
      hwy::GetChosenTarget().Update(choice.bits & available);
      return choice.target;
    }
    names += join(" ", choice.name);
  }
  fail("GRADUS_SIMD is '", wanted == nullptr ? "" : wanted, "', but this machine runs only:", names);
}

}  // namespace

SimdTarget simd_target() {
  static const SimdTarget target = choose();
  return target;
}

}  // namespace gradus::kernel
