// Each thread's generator, and vectorized uniform and normal draws.
#include <gradus/lib/core/random.hpp>

#include <gradus/lib/runtime/parallel.hpp>

#include <map>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/core/random.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/math.hpp>

HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

constexpr int64_t normal_block = 64;

template <class T>
void draw_uniform(T* out, int64_t count, const Generator start, int64_t first) {
  constexpr unsigned digits = std::numeric_limits<T>::digits;
  using Integer = std::conditional_t<is_float<T>, std::int32_t, int64_t>;
  for (int64_t i = 0; i < count; ++i) {
    const auto top_bits = static_cast<Integer>(start.peek(first + i) >> (64 - digits));
    out[i] = static_cast<T>(top_bits) * (T{1} / (int64_t{1} << digits));
  }
}

// Box and Muller's transform, on `normal_block` draws: the first half gives the radii, the second the angles.
template <class T>
void draw_normal(T* out, int64_t count, const Generator start, int64_t first) {
  std::array<T, normal_block> values;
  T *radii = values.data(), *angles = radii + normal_block / 2;
  draw_uniform(values.data(), normal_block, start, first);
  for_lanes<T>(normal_block / 2, [=](auto at) {
    const Vec<T> radius = sqrt(-2 * log(1 - at.load(radii))), angle = 2 * std::numbers::pi * at.load(angles);
    at.store(radii, radius * cos(angle));
    at.store(angles, radius * sin(angle));
  });
  std::copy_n(values.data(), count, out);
}

GRADUS_EXPORT_REAL(draw_uniform)
GRADUS_EXPORT_REAL(draw_normal)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus {
namespace {

std::atomic<std::uint64_t> next_thread_seed = 0;

/// The calls of side_seed(), by kind, since the thread's generator came to the state `at`.
struct SideSeeds {
  Generator::State at;
  std::map<std::uint64_t, std::uint64_t> calls;
};
thread_local SideSeeds side_seeds;

}  // namespace

double Generator::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

int64_t Generator::below(int64_t bound) {
  if (bound <= 0) fail("Generator::below: expected a positive bound, got ", bound);
  // Lemire's method: the high half of a product, drawn again in the few cases that would bias it.
  const auto range = static_cast<std::uint64_t>(bound);
  for (;;) {
    const __uint128_t product = __uint128_t{next()} * range;
    const auto low = static_cast<std::uint64_t>(product);
    if (low >= range || low >= -range % range) return static_cast<int64_t>(product >> 64U);
  }
}

void Generator::shuffle(std::span<int64_t> values) {
  for (int64_t i = std::ssize(values) - 1; i > 0; --i) std::swap(values[i], values[below(i + 1)]);
}

Generator& default_generator() {
  thread_local Generator generator(next_thread_seed++);
  return generator;
}

void manual_seed(std::uint64_t seed) {
  default_generator().manual_seed(seed);
  next_thread_seed = Generator(~seed).next();
  side_seeds = {};
}

std::uint64_t side_seed(std::uint64_t kind) {
  const Generator& generator = default_generator();
  if (side_seeds.at != generator.state()) side_seeds = {generator.state(), {}};
  return Generator(Generator(generator.peek(0)).peek(kind)).peek(side_seeds.calls[kind]++);
}

namespace kernel {

HWY_EXPORT(draw_uniform_versions);
HWY_EXPORT(draw_normal_versions);

void fill_uniform(const Array& out, Generator& generator) {
  const Generator start = generator.take(out.numel());
  with_real_type(out.dtype(), [&]<class T>(T) {
    parallel_ranges(out.numel(), 4, [&](int64_t begin, int64_t end) {
      GRADUS_DISPATCH_REAL(draw_uniform, T)(out.data<T>() + begin, end - begin, start, begin);
    });
  });
}

void fill_normal(const Array& out, Generator& generator) {
  using HWY_NAMESPACE::normal_block;
  const int64_t blocks = ceil_div(out.numel(), normal_block);
  const Generator start = generator.take(blocks * normal_block);
  with_real_type(out.dtype(), [&]<class T>(T) {
    parallel_ranges(blocks, 10 * normal_block, [&](int64_t begin, int64_t end) {
      for (int64_t first = begin * normal_block; first < end * normal_block; first += normal_block) {
        const int64_t count = std::min(normal_block, out.numel() - first);
        GRADUS_DISPATCH_REAL(draw_normal, T)(out.data<T>() + first, count, start, first);
      }
    });
  });
}

}  // namespace kernel
}  // namespace gradus
#endif
