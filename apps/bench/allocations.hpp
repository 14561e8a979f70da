#pragma once

#include <cstdint>

namespace gradus::bench {

/// The calls so far, from any thread or library, that ask the C library for memory.
std::int64_t allocation_count();

}  // namespace gradus::bench
