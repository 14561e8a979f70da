// matmul and linear, with their gradients.
#include <gradus/autograd/ops/matmul.hpp>

#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/matmul/product.hpp>
#include <gradus/lib/kernels/reduce.hpp>
#include <gradus/lib/kernels/tuning.hpp>

namespace gradus {

using namespace ops;
using kernel::Matrix;

namespace {

int64_t leading_count(const Shape& shape) {
  int64_t count = 1;
  for (int64_t dim = 0; dim < shape.size() - 1; ++dim) count *= shape[dim];
  return count;
}

// [..., n] as one matrix of n columns, which it can be if it is a matrix already or contiguous.
bool has_rows(const Tensor& x) { return x.dim() == 2 || x.is_contiguous(); }

template <class T>
Matrix<T> rows_of(const Tensor& x) {
  const Array& array = x.array();
  if (array.rank() == 2) return kernel::matrix<T>(array);
  return {array.data<T>(), leading_count(array.shape()), array.shape().back()};
}

Tensor as_rows(const Tensor& x) {
  return x.dim() == 2 ? x : x.reshape({leading_count(x.shape()), x.shape().back()});
}

// Of operands with at least two dimensions.
Tensor matrix_product(const Tensor& a, const Tensor& b) {
  const int64_t rows = a.size(-2), depth = a.size(-1), cols = b.size(-1);
  Shape batch = broadcast_shapes("matmul", a.shape().sub(0, a.dim() - 2), b.shape().sub(0, b.dim() - 2));
  const auto batch_of = [&batch](int64_t height, int64_t width) {
    return batch.inserted(batch.size(), height).inserted(batch.size() + 1, width);
  };
  const Tensor y = empty(batch_of(rows, cols), a.dtype());
  kernel::batched_product(y.array(), a.array().expand(batch_of(rows, depth)),
                          b.array().expand(batch_of(depth, cols)));
  return record("matmul", y, {a, b}, save(a, b), [](const Context& c) {
    if (c.needs(0)) c.send(0, matrix_product(c.grad(), c.saved(1).transpose(-2, -1)));
    if (c.needs(1)) c.send(1, matrix_product(c.saved(0).transpose(-2, -1), c.grad()));
  });
}

enum LinearSlot : std::uint8_t { input_slot, weight_slot, bias_slot, output_slot = 2 };

template <class T>
[[gnu::flatten]] void linear_gradients(const Context& c, const Tensor& gradient) {
  const Matrix<T> g = rows_of<T>(gradient);
  if (c.needs(bias_slot)) {
    Tensor db = empty(c.input_shape(bias_slot), dtype_of<T>);
    if (g.rows > 0 && g.rows <= tuning::reduce_column_chunk && g.has_dense_rows()) {  // as reduce() would
      kernel::reduce_columns(kernel::ReduceOp::sum, db.array().data<T>(), g);
    } else {
      kernel::reduce(kernel::ReduceOp::sum, db.array(), gradient.array().reshape({g.rows, g.cols}),
                     {1, g.cols});
    }
    c.send(bias_slot, std::move(db));
  }
  // The input comes first, while the weight may still be in cache.
  if (c.needs(input_slot)) {
    Tensor dx = empty(c.input_shape(input_slot), dtype_of<T>);
    kernel::product(rows_of<T>(dx), g, kernel::matrix<T>(c.saved(weight_slot).array()));
    c.send(input_slot, std::move(dx));
  }
  if (c.needs(weight_slot)) {
    Tensor dw = empty(c.input_shape(weight_slot), dtype_of<T>);
    kernel::product(kernel::matrix<T>(dw.array()), g.t(), rows_of<T>(c.saved(input_slot)));
    c.send(weight_slot, std::move(dw));
  }
}

void linear_backward(const Context& c, const Tensor& g) {
  if (!has_rows(g)) return linear_backward(c, g.contiguous());
  if (!is_grad_enabled()) return with_real_type(g.dtype(), [&]<class T>(T) { linear_gradients<T>(c, g); });
  if (c.needs(input_slot)) c.send(input_slot, matmul(g, c.saved(weight_slot)));
  if (c.needs(weight_slot))
    c.send(weight_slot, matmul(as_rows(g).transpose(0, 1), as_rows(c.saved(input_slot))));
  c.send(bias_slot, g);
}

}  // namespace

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.dtype() != DType::i64 || b.dtype() != DType::i64) real_dtype("matmul", {a, b});
  if (a.dim() == 0 || b.dim() == 0 || a.size(-1) != b.size(b.dim() == 1 ? 0 : -2)) {
    fail("matmul: can't multiply shapes ", a.shape(), " and ", b.shape(), ": their inner sizes must agree");
  }
  if (b.dim() == 1) return matmul(a, b.unsqueeze(1)).squeeze(-1);
  if (a.dim() == 1) return matrix_product(a.unsqueeze(0), b).squeeze(-2);
  // A batch times one matrix is one tall product, and so is that matrix's gradient.
  if (a.dim() > 2 && b.dim() == 2)
    return matrix_product(as_rows(a), b).reshape(a.shape().with(a.dim() - 1, b.size(1)));
  return matrix_product(a, b);
}

[[gnu::flatten]] Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias,
                               Activation activation) {
  const DType dtype = real_dtype("linear", {x, weight, bias});
  if (weight.dim() != 2) fail("linear: expected a weight of shape [out, in], got ", weight.shape());
  const int64_t outputs = weight.shape()[0], inputs = weight.shape()[1];
  if (x.dim() == 0 || x.shape().back() != inputs)
    fail("linear: expected ", inputs, " input features, got shape ", x.shape());
  if (bias.defined() && (bias.dim() != 1 || bias.numel() != outputs)) {
    fail("linear: expected a bias of shape [", outputs, "], got ", bias.shape());
  }
  if (!has_rows(x)) return linear(x.contiguous(), weight, bias, activation);
  if (bias.defined() && !bias.is_contiguous()) return linear(x, weight, bias.contiguous(), activation);

  Shape shape = x.shape();
  shape.back() = outputs;
  const Tensor y = empty(shape, dtype), none;
  with_real_type(dtype, [&]<class T>(T) {
    kernel::product<T>(rows_of<T>(y), rows_of<T>(x), kernel::matrix<T>(weight.array()).t(),
                       {.bias = bias.defined() ? bias.array().data<T>() : nullptr, .activation = activation});
  });
  return record("linear", y, {x, weight, bias}, save(x, weight, activation == Activation::none ? none : y),
                [activation](const Context& c) {
                  if (activation == Activation::none) return linear_backward(c, c.grad());
                  linear_backward(c, gradient_before(activation, c, output_slot));
                });
}

}  // namespace gradus
