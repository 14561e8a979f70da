// The random number generator.
#pragma once

#include <gradus/lib/core/array.hpp>

namespace gradus {

/// Seeded random numbers that don't depend on the standard library. Draw number n is a hash (SplitMix64) of
/// the seed and n, so a tensor can be filled in parallel and the whole state is two numbers.
class Generator {
 public:
  struct State {
    std::uint64_t key = 0, drawn = 0;
    bool operator==(const State&) const = default;
  };

  explicit Generator(std::uint64_t seed = 0) : state_{.key = mix(seed + increment)} {}
  void manual_seed(std::uint64_t seed) { *this = Generator(seed); }
  [[nodiscard]] State state() const { return state_; }
  void set_state(State state) { state_ = state; }

  /// 64 random bits.
  std::uint64_t next() { return peek(state_.drawn++, state_.key); }
  /// In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }
  double normal();
  /// In [0, bound), each value as likely as the others.
  int64_t below(int64_t bound);
  /// Into any order, each as likely as the others.
  void shuffle(std::span<int64_t> values);

  /// Skips `count` draws and returns a generator that will make them.
  Generator take(std::uint64_t count) {
    const Generator start = *this;
    state_.drawn += count;
    return start;
  }
  /// The draw that is `ahead` calls of next() away.
  [[nodiscard]] std::uint64_t peek(std::uint64_t ahead) const {
    return peek(state_.drawn + ahead, state_.key);
  }

 private:
  static constexpr std::uint64_t increment = 0x9e3779b97f4a7c15;
  static constexpr std::uint64_t mix(std::uint64_t z) {
    z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27U)) * 0x94d049bb133111eb;
    return z ^ (z >> 31U);
  }
  static constexpr std::uint64_t peek(std::uint64_t n, std::uint64_t key) { return mix(key + n * increment); }

  State state_;
};

/// The calling thread's generator. Threads that never seed theirs get different streams.
Generator& default_generator();
/// Seeds the calling thread's generator, and the streams of threads that have not drawn yet.
void manual_seed(std::uint64_t seed);

/// A seed that follows from the calling thread's generator without drawing from it. Each call gives another,
/// until manual_seed() starts them again; calls with one `kind` don't change the seeds of any other.
std::uint64_t side_seed(std::uint64_t kind);

/// Undoes the calling thread's draws and seeding at the end of the scope.
class GeneratorGuard {
 public:
  GeneratorGuard() = default;
  GeneratorGuard(const GeneratorGuard&) = delete;
  GeneratorGuard& operator=(const GeneratorGuard&) = delete;
  ~GeneratorGuard() { default_generator() = saved_; }

 private:
  Generator saved_ = default_generator();
};

namespace kernel {

/// Fill a contiguous real array from U[0, 1) or N(0, 1).
void fill_uniform(const Array& out, Generator& generator);
void fill_normal(const Array& out, Generator& generator);

}  // namespace kernel
}  // namespace gradus
