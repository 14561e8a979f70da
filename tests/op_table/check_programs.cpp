// Reads programs from standard input, and prints one line for each: how it differs from PyTorch, or nothing.

#include <gradus/tests/op_table/compare_program.hpp>

#include <iostream>

int main() try {
  for (const auto& program : gradus::programs::read_programs(std::cin)) {
    std::cout << gradus::test::compare_with_pytorch(program) << '\n' << std::flush;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
