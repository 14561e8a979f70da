#include <gradus/tests/op_table/compare_program.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <fstream>

namespace gradus::test {
namespace {

/// Rounding errors follow the largest terms, so the absolute part grows with the largest expected value. A
/// gradient gathers those of all the `ops` that it passes through.
Tolerance tolerance_for(const std::vector<double>& expected, bool single_precision, int64_t ops = 1) {
  double scale = 1;
  for (const double value : expected) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
  const double relative = (single_precision ? 1e-5 : 1e-10) * ops;
  return {.rtol = relative, .atol = relative * scale};
}

/// Replaces the last bits of a result with PyTorch's, unseen by the graph. Otherwise the next comparison or
/// floor() could turn a rounding error into a difference.
void adopt_rounding(const Tensor& result, const Tensor& expected) {
  if (result.array().repeats_elements() || !is_real(result.dtype())) return;
  Tensor(Array::borrow(result.array().data(), result.shape(), result.strides(), result.dtype()))
      .copy_(expected);
}

std::string compare_gradients(const programs::Program& program, const std::vector<Tensor>& results,
                              bool single_precision) {
  if (program.gradients.empty()) return {};
  results.back().backward(programs::output_weights(results.back()));
  const auto ops = std::count_if(program.steps.begin(), program.steps.end(),
                                 [](const programs::Step& step) { return step.expected.defined(); });
  for (const auto& [number, expected] : program.gradients) {
    const Tensor& leaf = results.at(number);
    const Tensor gradient = leaf.grad().defined() ? leaf.grad() : zeros_like(leaf);
    // Whether a gradient that isn't finite is infinite or NaN depends on the order of its terms.
    const auto blurred = [](const Tensor& x) { return where(isfinite(x), x, NAN).flatten(); };
    const std::string found = difference(blurred(gradient), blurred(tensor(expected)).to_vector<double>(),
                                         tolerance_for(expected, single_precision, ops));
    if (!found.empty()) return join("gradient: #", number, ' ', found);
  }
  return {};
}

}  // namespace

std::string compare_with_pytorch(const programs::Program& program) {
  std::vector<Tensor> results;
  bool single_precision = false;
  for (const programs::Step& step : program.steps) {
    const std::string place = join(step.name, ": #", results.size(), ' ');
    try {
      results.push_back(step.run(results));
    } catch (const Error& error) {
      return step.refused ? "" : join(place, "is refused: ", error.what());
    }
    if (step.refused) return place + "is accepted";
    single_precision = single_precision || results.back().dtype() == DType::f32;
    if (!step.expected.defined()) continue;
    const Tolerance tolerance = is_real(step.expected.dtype())
                                    ? tolerance_for(step.expected.to_vector<double>(), single_precision)
                                    : exactly;
    const std::string found = difference(results.back(), step.expected, tolerance);
    if (!found.empty()) return place + found;
    adopt_rounding(results.back(), step.expected);
  }
  try {
    return compare_gradients(program, results, single_precision);
  } catch (const Error& error) {
    return join("gradient: is refused: ", error.what());
  }
}

std::vector<programs::Program> fixture_programs(const std::string& name) {
  std::ifstream file(GRADUS_SOURCE_DIR "/tests/fixtures/" + name + ".txt");
  std::vector<programs::Program> found = programs::read_programs(file);
  if (found.empty()) fail("no programs in fixture ", name);
  return found;
}

}  // namespace gradus::test
