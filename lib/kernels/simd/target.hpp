// Chooses the SIMD instructions at run time, and calls the kernels that were compiled for them.
#pragma once

// One SIMD source is compiled once for each target, and the best one is chosen at run time. A kernel file is:
//
//   #include <gradus/lib/kernels/simd/target.hpp>
//   #define HWY_TARGET_INCLUDE <gradus/lib/kernels/this_file.cpp>
//   #include <hwy/foreach_target.h>
//   #include <gradus/lib/kernels/simd/kernel.hpp>
//
//   HWY_BEFORE_NAMESPACE();
//   namespace gradus::kernel::HWY_NAMESPACE { void scale(...) { ... } }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   namespace gradus::kernel { HWY_EXPORT(scale); ... GRADUS_DISPATCH(scale)(...) ... }
//   #endif

// AVX-512, AVX2, NEON and a portable fallback. Each further target would add to the build and gain little.
// Of Highway's NEON targets it is the baseline one, which runs on chips without AES too.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_BASELINE_NEON | HWY_EMU128 | HWY_SCALAR))

#include <gradus/lib/runtime/cached.hpp>

#include <cstddef>
#include <cstdint>
#include <utility>

namespace gradus::kernel {

enum class SimdTarget : std::uint8_t { portable, neon, avx2, avx512 };

/// The widest target that the processor runs. GRADUS_SIMD=avx512, avx2, neon or portable in the environment
/// picks another; one that the processor can't run is an Error.
SimdTarget simd_target();

/// That target's place in the tables that HWY_EXPORT makes. Highway's own choice is the whole process's, so
/// gradus neither reads nor changes it.
std::size_t dispatch_index();

/// A file that is compiled for a single target has tables of one entry.
template <class Function, std::size_t size>
Function chosen_version(const Function (&table)[size]) {
  const std::size_t index = dispatch_index();  // checks GRADUS_SIMD in either case
  return table[size == 1 ? 0 : index];
}

}  // namespace gradus::kernel

/// The chosen target's version of an exported function, looked up once.
#define GRADUS_DISPATCH(function) \
  (::gradus::cached([] { return ::gradus::kernel::chosen_version(HWY_DISPATCH_TABLE(function)); }))

/// The same for a function template, in float and double: `GRADUS_EXPORT_REAL(scale)` in the target's
/// namespace, `HWY_EXPORT(scale_versions)` outside it, and then `GRADUS_DISPATCH_REAL(scale, T)(...)`.
#define GRADUS_EXPORT_REAL(function) \
  auto function##_versions() { return std::pair(&function<float>, &function<double>); }
#define GRADUS_DISPATCH_REAL(function, T) \
  (::gradus::cached([] { return std::get<sizeof(T) / 8>(GRADUS_DISPATCH(function##_versions)()); }))
