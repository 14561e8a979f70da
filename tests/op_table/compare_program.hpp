#pragma once

#include <gradus/tests/op_table/program.hpp>

namespace gradus::test {

/// Runs a program, and returns the first way in which it departs from what PyTorch did, or an empty string.
std::string compare_with_pytorch(const programs::Program& program);

/// The programs in tests/fixtures/NAME.txt.
std::vector<programs::Program> fixture_programs(const std::string& name);

}  // namespace gradus::test
