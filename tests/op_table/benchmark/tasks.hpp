// The wide benchmark's cases that are more than one op: layers, optimizers, readers and writers.
#pragma once

#include <gradus/lib/core/shape.hpp>

#include <functional>
#include <string>

namespace gradus::programs {

using Action = std::function<void()>;

/// The gradus side of a task in tasks.py. Files are in the current folder.
Action make_task(const std::string& name, const Shape& sizes, bool backward);

}  // namespace gradus::programs
