// What a Profiler has gathered, and where the thread is now.
#pragma once

#include <gradus/autograd/profiler/profiler.hpp>

#include <map>
#include <unordered_map>

namespace gradus {

struct Profiler::Log {
  /// A call, or a layer's span of calls.
  struct Event {
    const Row* row;
    bool is_backward;
    double start, seconds;
  };
  /// What the next stretch of time counts for.
  struct Charge {
    Row* row = nullptr;
    bool is_backward = false;
    double flops = 0;
  };
  struct OpenLayer {
    const void* layer;
    double start;
  };
  /// Keeps a trace within 32 MB of memory, and its file within what viewers open.
  static constexpr std::size_t max_events = 1'000'000;
  /// The row for time outside all ops. Its events are the spans of its layer.
  static constexpr const char* between_ops = "(between ops)";

  Row& row_for(const std::string& op);
  /// Charges the time since `last`.
  void charge(const Charge& what, double now);
  void charge_gap();

  std::map<std::pair<std::string, std::string>, Row> rows;
  std::vector<Event> events;
  std::unordered_map<const void*, std::string> paths;
  std::unordered_map<const autograd::Node*, Charge> backward_charges;
  std::vector<OpenLayer> layers;
  Charge scope;
  int open_scopes = 0;
  double start = 0, last = 0;
};

}  // namespace gradus
