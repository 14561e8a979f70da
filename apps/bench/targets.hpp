// The speed that gradus aims for on each workload.
#pragma once

#include <string_view>

namespace gradus::bench {

/// Speed-ups over the fastest peer; 0 stands for none.
struct Target {
  std::string_view workload;
  double f32 = 0;
  double bfloat16 = 0;
  bool met_near_peak = false;  ///< Whether `near_peak` meets the f32 target too.
};

/// A share of the machine's matrix peak, beyond which there is little left to gain.
inline constexpr double near_peak = 0.88;

inline constexpr Target targets[] = {
    {.workload = "resnet", .f32 = 1.8, .bfloat16 = 1.3, .met_near_peak = true},
    {.workload = "mobile", .f32 = 2, .met_near_peak = true},
    {.workload = "decoder", .f32 = 1.5, .bfloat16 = 1.3, .met_near_peak = true},
    {.workload = "graph", .f32 = 2.5, .met_near_peak = true},
    {.workload = "cnn", .f32 = 2, .bfloat16 = 1.3, .met_near_peak = true},
    {.workload = "gpt", .f32 = 1.8, .bfloat16 = 1.3, .met_near_peak = true},
    {.workload = "lstm", .f32 = 1.5},
    {.workload = "wide_mlp", .f32 = 1.2, .bfloat16 = 1.3},
    {.workload = "mlp", .f32 = 1.7, .met_near_peak = true},
    {.workload = "tiny_mlp", .f32 = 1.5},
    {.workload = "airfoil", .f32 = 1.5},
    {.workload = "adam_10m", .f32 = 1},
    {.workload = "resnet_eval", .f32 = 1},
    {.workload = "mobile_eval", .f32 = 1}};

constexpr Target target_of(std::string_view workload) {
  for (const Target& target : targets) {
    if (target.workload == workload) return target;
  }
  return {};
}

}  // namespace gradus::bench
