#pragma once

// Programs of ops in a text form that programs.py writes, so that gradus and PyTorch can run the same thing.
// The tests compare their results and the benchmark their times. Each step makes the next numbered tensor:
//
//   program NAME
//   input [2,3] 0 1 [0.5,1,2,3,4,5]     #0: shape, type, whether it needs a gradient, values
//   sum #0 [1] 0                        #1
//   gives [2] 0 [3.5,12]                PyTorch's result for the step above; or `refused`
//   gradient #0 [...]                   PyTorch's gradient of the last tensor under output_weights()

#include <gradus/autograd/autograd.hpp>

#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gradus::programs {

/// A tensor (`#3`), a number, a list of numbers, or `none`.
struct Argument {
  enum class Kind : std::uint8_t { none, tensor, whole, real, list };

  Kind kind = Kind::none;
  Tensor x{};
  int64_t n = 0;  ///< A whole number, or the number of a tensor.
  double v = 0;
  std::vector<double> values{};
  Shape dims{};  ///< The first entries of a list.

  [[nodiscard]] bool flag() const { return n != 0; }
  [[nodiscard]] DType dtype() const { return static_cast<DType>(n & 3); }
  [[nodiscard]] Reduction reduction() const { return static_cast<Reduction>(n); }
  [[nodiscard]] Size2 pair() const { return {dims[0], dims[1]}; }
  [[nodiscard]] Scalar number() const { return kind == Kind::whole ? Scalar(n) : Scalar(v); }
  [[nodiscard]] Operand operand() const { return kind == Kind::tensor ? Operand(x) : Operand(number()); }
  template <class T>
  [[nodiscard]] std::optional<T> unless_none(T value) const {
    return kind == Kind::none ? std::nullopt : std::optional(value);
  }
};

using Arguments = std::vector<Argument>;
using Op = Tensor (*)(const Arguments&);

/// Every public op, under its name in op_table.py.
const std::map<std::string, Op>& op_table();

struct Step {
  std::string name;
  Arguments arguments;
  Tensor expected{};
  bool refused = false;

  /// The arguments, with their tensors taken from the results so far.
  [[nodiscard]] Arguments bind(const std::vector<Tensor>& results) const;
  [[nodiscard]] Tensor run(const std::vector<Tensor>& results) const {
    return op_table().at(name)(bind(results));
  }
};

struct Program {
  std::string name;
  std::vector<Step> steps{};
  std::map<int64_t, std::vector<double>> gradients{};

  /// The results of all the steps before the last.
  [[nodiscard]] std::vector<Tensor> prepare() const;
};

std::vector<Program> read_programs(std::istream& text);

/// Uneven weights for the elements of `y`, the same as programs.py uses.
Tensor output_weights(const Tensor& y);

}  // namespace gradus::programs
