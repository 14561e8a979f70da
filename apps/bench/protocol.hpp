// How `bench` talks to the program that runs one workload on one system.
//
// That program gets the workload's name as its last argument. It answers each line that it reads with one:
//
//   first a count N:  the loss on batch 0, and that loss again after steps on N batches
//   then any counts:  after so many steps, the seconds of one, the peak memory in bytes, and the heap
//                     allocations of the last step (0 from a peer)
//
// The peers' C++ programs share this header with gradus's, so it uses the standard library alone.
#pragma once

#include <chrono>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <string>

namespace gradus::bench {

inline constexpr int batch_count = 16;

/// "VmRSS:" or "VmHWM:", in bytes.
inline std::int64_t resident_memory(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != field;) {
  }
  std::int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

/// `step(batch)` trains on one batch and returns its loss, which is left unread.
template <class Step>
double seconds_a_step(Step& step, std::int64_t count) {
  const auto started = std::chrono::steady_clock::now();
  for (std::int64_t i = 0; i < count; ++i) step(i % batch_count);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count() /
         static_cast<double>(count);
}

/// `read(loss)` makes a number of what `step` returns.
template <class Step, class Read, class CountAllocations>
void serve(Step& step, const Read& read, std::int64_t memory_at_start, const CountAllocations& allocations) {
  std::int64_t count = 0;
  if (!(std::cin >> count)) return;
  std::cout.precision(9);
  std::cout << read(step(0)) << ' ';
  for (std::int64_t i = 1; i < count; ++i) step(i % batch_count);
  std::cout << read(step(0)) << '\n' << std::flush;
  while (std::cin >> count) {
    const double seconds = seconds_a_step(step, count);
    std::cout << seconds << ' ' << resident_memory("VmHWM:") - memory_at_start << ' ' << allocations() << '\n'
              << std::flush;
  }
}

}  // namespace gradus::bench
