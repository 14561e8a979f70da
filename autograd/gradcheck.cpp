// Checking gradients of any order against central differences.
#include <gradus/autograd/engine.hpp>
#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/gradcheck.hpp>
#include <gradus/autograd/ops/joining.hpp>

#include <cmath>

namespace gradus::autograd {
namespace {

/// The gradients of `y`, weighted by `weights`, for the inputs that require one, end to end in one vector.
Tensor joined_gradients(const Tensor& y, const std::vector<Tensor>& inputs, const Tensor& weights,
                        bool create_graph) {
  Tensors variables;
  for (const Tensor& input : inputs) {
    if (input.defined() && input.requires_grad()) variables.push_back(input);
  }
  const GradOptions options{weights, true, create_graph, true};
  std::vector<Tensor> gradients =
      y.requires_grad() ? grad(y, variables, options) : std::vector<Tensor>(variables.size());
  for (std::size_t i = 0; i < variables.size(); ++i) {
    gradients[i] = (gradients[i].defined() ? gradients[i] : zeros_like(variables[i])).flatten();
  }
  return cat(gradients);
}

/// Element number `index` of `x` in row-major order.
double& element_of(const Array& x, int64_t index) {
  int64_t offset = 0;
  for (int64_t dim = x.rank() - 1; dim >= 0; index /= x.shape()[dim--])
    offset += index % x.shape()[dim] * x.strides()[dim];
  return x.data<double>()[offset];
}

std::vector<double> value_when_nudged(const Function& f, const std::vector<Tensor>& inputs, double& element,
                                      double by) {
  struct Restore {
    double& place;
    double value;
    ~Restore() { place = value; }
  } const restore{element, element};
  element += by;
  return f(inputs).to_vector<double>();
}

void check_order(const Function& f, const std::vector<Tensor>& inputs, const GradcheckOptions& options,
                 int order) {
  const Tensor y = f(inputs);
  if (y.dtype() != DType::f64) fail("gradcheck: expected a result of type f64, got ", y.dtype());
  std::vector<std::vector<double>> jacobian;
  for (int64_t row = 0; row < y.numel(); ++row) {
    const Tensor pick = zeros_like(y);
    pick.array().data<double>()[row] = 1;
    jacobian.push_back(joined_gradients(y, inputs, pick, false).to_vector<double>());
  }

  std::size_t column = 0;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (!inputs[input].defined() || !inputs[input].requires_grad()) continue;
    for (int64_t index = 0; index < inputs[input].numel(); ++index, ++column) {
      double& element = element_of(inputs[input].array(), index);
      const std::vector<double> above = value_when_nudged(f, inputs, element, options.eps);
      const std::vector<double> below = value_when_nudged(f, inputs, element, -options.eps);
      if (above.size() != jacobian.size() || below.size() != jacobian.size()) {
        fail("gradcheck: the shape of the result depends on the values of input ", input);
      }
      for (std::size_t row = 0; row < jacobian.size(); ++row) {
        const double numeric = (above[row] - below[row]) / (2 * options.eps),
                     analytic = jacobian[row][column];
        if (std::abs(analytic - numeric) <= options.atol + options.rtol * std::abs(numeric) &&
            std::isfinite(numeric))
          continue;
        fail("gradcheck: at order ", order, ", the derivative of element ", row, " of the result by element ",
             index, " of input ", input, " is ", analytic, ", but finite differences give ", numeric);
      }
    }
  }
  if (order == options.order) return;

  // The next order is the first of the gradient, as a function of the inputs and of the result's weights.
  Generator generator(order);
  std::vector<Tensor> extended = inputs;
  extended.push_back(randn(y.shape(), generator, DType::f64).requires_grad_());
  const Function gradient = [&f](const std::vector<Tensor>& all) {
    const std::vector<Tensor> original(all.begin(), all.end() - 1);
    return joined_gradients(f(original), original, all.back(), true);
  };
  check_order(gradient, extended, options, order + 1);
}

}  // namespace

bool gradcheck(const Function& f, const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  if (!f) fail("gradcheck: expected a function, got an empty one");
  if (options.order < 1) fail("gradcheck: expected an order of at least 1, got ", options.order);
  if (!(options.eps > 0)) fail("gradcheck: expected a positive eps, got ", options.eps);
  bool any_variable = false;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined() || !inputs[i].requires_grad()) continue;
    any_variable = true;
    if (inputs[i].dtype() != DType::f64) {
      fail("gradcheck: finite differences need f64, but input ", i,
           " is f32; convert it with .to(DType::f64)");
    }
    if (inputs[i].array().repeats_elements()) {
      fail("gradcheck: input ", i,
           " is expanded, so its elements can't move one by one; expand it inside the function");
    }
  }
  if (!any_variable) fail("gradcheck: no input requires a gradient; call .requires_grad_() on one");
  const GradMode recording(true);
  check_order(f, inputs, options, 1);
  return true;
}

}  // namespace gradus::autograd
