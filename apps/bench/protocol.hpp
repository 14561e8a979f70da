#pragma once

// How `bench` talks to the program that runs one workload on one system. That program is started with a
// folder of tensors and the workload's name, and then writes one line at a time:
//
//   "unsupported", or the loss on the first batch and the same loss after one step on each batch
//   for each count of steps that it reads: the seconds that a step took, its memory in bytes, and the heap
//   allocations of a step (0 from a peer)
//
// The peers' C++ programs share this header with gradus's, so it uses the standard library alone.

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

/// `read(loss)` makes a number of a loss. `more()` ends each line of timings.
template <class Step, class Read, class More>
void serve(Step& step, const Read& read, std::int64_t memory_at_start, const More& more) {
  std::cout.precision(9);
  std::cout << read(step(0)) << ' ';
  for (int batch = 1; batch < batch_count; ++batch) step(batch);
  std::cout << read(step(0)) << '\n' << std::flush;
  for (std::int64_t count = 0; std::cin >> count;) {
    const double seconds = seconds_a_step(step, count);
    std::cout << seconds << ' ' << resident_memory("VmHWM:") - memory_at_start << ' ' << more() << '\n'
              << std::flush;
  }
}

}  // namespace gradus::bench
