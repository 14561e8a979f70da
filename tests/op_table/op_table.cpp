#include <gradus/tests/op_table/program.hpp>

namespace gradus::programs {
namespace {

Tensors tensors_from(const Arguments& a, std::size_t first) {
  Tensors tensors;
  for (std::size_t i = first; i < a.size(); ++i) tensors.push_back(a[i].x);
  return tensors;
}

/// One part of a split, counted around.
Tensor pick(const Tensors& parts, int64_t index) {
  return parts.empty() ? empty({0}) : parts[static_cast<std::size_t>(index) % parts.size()];
}

/// Uniform on [low, high), rounded down for a type that is not real.
Tensor random_input(const Shape& shape, DType dtype, double low, double high) {
  return is_real(dtype) ? rand(shape, dtype) * (high - low) + low : randint(low, high, shape).to(dtype);
}

RecurrentWeights recurrent_weights(const Arguments& a) { return {a[1].x, a[2].x, a[3].x, a[4].x}; }
Direction direction(const Argument& a) { return a.flag() ? Direction::reverse : Direction::forward; }
Activation activation(const Argument& a) {
  return static_cast<Activation>(static_cast<std::uint64_t>(a.n) % 3);
}

Tensor recurrent_part(const RecurrentResult& result, int64_t part) {
  return part == 0 ? result.output : part == 1 ? result.h : result.c;
}

/// Eigenvectors have no fixed sign, so this is a function of the matrix that hides it.
Tensor matrix_tanh(const Tensor& x) {
  const auto [values, vectors] = linalg::eigh(x + x.transpose(0, -1));
  return matmul(vectors * tanh(values), vectors.transpose(0, 1));
}

Tensor batch_norm_part(const Arguments& a) {
  const Tensor mean = a[1].x.defined() ? a[1].x.clone() : Tensor(),
               variance = a[2].x.defined() ? a[2].x.clone() : Tensor();
  const Tensor y = batch_norm(a[0].x, mean, variance, a[3].x, a[4].x, {a[5].flag(), a[6].v, a[7].v});
  return a[8].flag() ? cat({mean, variance}) : y;
}

}  // namespace

#define OP(name, ...) {name, [](const Arguments& a) -> Tensor { return __VA_ARGS__; }}
#define UNARY(function) OP(#function, function(a[0].x))
#define OPERATOR(name, symbol) OP(name, a[0].operand() symbol a[1].operand())
#define BINARY(function) OP(#function, function(a[0].operand(), a[1].operand()))
#define REDUCTION(function) OP(#function, function(a[0].x, a[1].dims, a[2].flag()))
#define IN_PLACE(method, ...) OP(#method, (a[0].x.detach() * 1).method(__VA_ARGS__))

const std::map<std::string, Op>& op_table() {
  // clang-format off
  static const std::map<std::string, Op> table = {
      OP("input", tensor(a[3].values, a[1].dtype()).reshape(a[0].dims).requires_grad_(a[2].flag())),
      OP("random", random_input(a[0].dims, a[1].dtype(), a[3].v, a[4].v).requires_grad_(a[2].flag())),

      OP("zeros", zeros(a[0].dims, a[1].dtype())),
      OP("full", full(a[0].dims, a[1].number())),
      OP("arange", arange(a[0].number(), a[1].number(), a[2].number())),
      OP("linspace", linspace(a[0].v, a[1].v, a[2].n, a[3].dtype())),
      OP("eye", eye(a[0].n, a[1].n, a[2].dtype())),
      OP("rand", rand(a[0].dims, a[1].dtype())),
      OP("randn", randn(a[0].dims, a[1].dtype())),
      OP("randint", randint(a[0].n, a[1].dims)),
      OP("randperm", randperm(a[0].n)),
      UNARY(bernoulli),
      OP("multinomial", multinomial(a[0].x, a[1].n, a[2].flag())),
      OP("dropout", dropout(a[0].x, a[1].v)),

      OPERATOR("add", +), OPERATOR("sub", -), OPERATOR("mul", *), OPERATOR("div", /),
      OPERATOR("eq", ==), OPERATOR("ne", !=), OPERATOR("lt", <), OPERATOR("le", <=), OPERATOR("gt", >), OPERATOR("ge", >=),
      BINARY(pow), BINARY(minimum), BINARY(maximum),
      OP("neg", -a[0].x), OP("and", a[0].x & a[1].x), OP("or", a[0].x | a[1].x), OP("not", ~a[0].x),
      OP("clamp", clamp(a[0].x, a[1].unless_none(a[1].number()), a[2].unless_none(a[2].number()))),
      OP("where", where(a[0].x, a[1].operand(), a[2].operand())),
      OP("masked_fill", masked_fill(a[0].x, a[1].x, a[2].number())),
      IN_PLACE(add_, a[1].operand(), a[2].v), IN_PLACE(sub_, a[1].operand(), a[2].v),
      IN_PLACE(mul_, a[1].operand()), IN_PLACE(div_, a[1].operand()), IN_PLACE(copy_, a[1].x),
      IN_PLACE(fill_, a[1].number()), IN_PLACE(clamp_, a[1].v, a[2].v),

      UNARY(abs), UNARY(sign), UNARY(square), UNARY(floor), UNARY(ceil), UNARY(round), UNARY(sqrt), UNARY(rsqrt),
      UNARY(exp), UNARY(expm1), UNARY(log), UNARY(log1p), UNARY(sin), UNARY(cos), UNARY(erf), UNARY(isnan),
      UNARY(isfinite), UNARY(tanh), UNARY(sigmoid), UNARY(relu), UNARY(gelu), UNARY(silu),
      OP("leaky_relu", leaky_relu(a[0].x, a[1].v)),
      OP("elu", elu(a[0].x, a[1].v)),
      OP("softplus", softplus(a[0].x, a[1].v, a[2].v)),
      OP("softmax", softmax(a[0].x, a[1].n)),
      OP("log_softmax", log_softmax(a[0].x, a[1].n)),

      REDUCTION(sum), REDUCTION(mean), REDUCTION(logsumexp), REDUCTION(amax), REDUCTION(amin), REDUCTION(any),
      REDUCTION(all), UNARY(max), UNARY(min),
      OP("norm", norm(a[0].x, a[1].v, a[2].dims, a[3].flag())),
      OP("var", var(a[0].x, a[1].dims, {a[2].v, a[3].flag()})),
      OP("stddev", stddev(a[0].x, a[1].dims, {a[2].v, a[3].flag()})),
      OP("max_along", max(a[0].x, a[1].n, a[2].flag()).values),
      OP("min_along", min(a[0].x, a[1].n, a[2].flag()).values),
      OP("argmax", argmax(a[0].x, a[1].unless_none(a[1].n), a[2].flag())),
      OP("argmin", argmin(a[0].x, a[1].unless_none(a[1].n), a[2].flag())),
      OP("sum_to_size", sum_to_size(a[0].x, a[1].dims)),
      OP("cumsum", cumsum(a[0].x, a[1].n)),
      OP("sort", sort(a[0].x, a[1].n, a[2].flag()).values),
      OP("argsort", argsort(a[0].x, a[1].n, a[2].flag())),
      OP("topk", topk(a[0].x, a[1].n, a[2].n, a[3].flag()).values),

      OP("reshape", a[0].x.reshape(a[1].dims)),
      OP("flatten", a[0].x.flatten(a[1].n, a[2].n)),
      OP("squeeze", a[1].unless_none(0) ? a[0].x.squeeze(a[1].n) : a[0].x.squeeze()),
      OP("unsqueeze", a[0].x.unsqueeze(a[1].n)),
      OP("transpose", a[0].x.transpose(a[1].n, a[2].n)),
      OP("permute", a[0].x.permute(a[1].dims)),
      OP("slice", a[0].x.slice(a[1].n, a[2].n, a[3].n, a[4].n)),
      OP("select", a[0].x.select(a[1].n, a[2].n)),
      OP("expand", a[0].x.expand(a[1].dims)),
      OP("clone", a[0].x.clone()),
      OP("contiguous", a[0].x.contiguous()),
      OP("detach", a[0].x.detach()),
      OP("to", a[0].x.to(a[1].dtype())),

      OP("cat", cat(tensors_from(a, 1), a[0].n)),
      OP("stack", stack(tensors_from(a, 1), a[0].n)),
      OP("split", pick(split(a[0].x, a[1].n, a[2].n), a[3].n)),
      OP("chunk", pick(chunk(a[0].x, a[1].n, a[2].n), a[3].n)),
      OP("pad", pad(a[0].x, a[1].dims, {.value = a[2].number()})),
      OP("pad_reflect", pad(a[0].x, a[1].dims, {.mode = PadMode::reflect})),
      OP("pad_replicate", pad(a[0].x, a[1].dims, {.mode = PadMode::replicate})),
      OP("flip", flip(a[0].x, a[1].dims)),
      OP("repeat", repeat(a[0].x, a[1].dims)),
      OP("tril", tril(a[0].x, a[1].n)),
      OP("triu", triu(a[0].x, a[1].n)),
      OP("gather", gather(a[0].x, a[1].n, a[2].x)),
      OP("scatter_add", scatter_add(a[0].x, a[1].n, a[2].x, a[3].x)),
      OP("index_select", index_select(a[0].x, a[1].n, a[2].x)),
      OP("embedding", embedding(a[0].x, a[1].x, {a[2].unless_none(a[2].n)})),
      OP("one_hot", one_hot(a[0].x, a[1].n)),

      OP("matmul", matmul(a[0].x, a[1].x)),
      OP("linear", linear(a[0].x, a[1].x, a[2].x, activation(a[3]))),
      OP("solve", linalg::solve(a[0].x, a[1].x)),
      OP("lstsq", linalg::lstsq(a[0].x, a[1].x)),
      OP("eigh", matrix_tanh(a[0].x)),

      OP("mse_loss", mse_loss(a[0].x, a[1].x, {a[2].reduction()})),
      OP("l1_loss", l1_loss(a[0].x, a[1].x, {a[2].reduction()})),
      OP("huber_loss", huber_loss(a[0].x, a[1].x, {a[2].reduction(), a[3].v})),
      OP("bce_with_logits", binary_cross_entropy_with_logits(a[0].x, a[1].x, {a[3].x, a[2].reduction(), a[4].x})),
      OP("nll_loss", nll_loss(a[0].x, a[1].x, {a[3].x, a[4].n, a[2].reduction()})),
      OP("cross_entropy", cross_entropy(a[0].x, a[1].x, {a[3].x, a[4].n, a[2].reduction(), a[5].v})),
      OP("soft_cross_entropy", cross_entropy(a[0].x, a[1].x, {a[3].x, -100, a[2].reduction(), a[4].v})),

      OP("conv1d", conv1d(a[0].x, a[1].x, a[2].x, {a[3].dims[0], a[4].dims[0], a[5].dims[0], a[6].n}, activation(a[7]))),
      OP("conv2d", conv2d(a[0].x, a[1].x, a[2].x, {a[3].pair(), a[4].pair(), a[5].pair(), a[6].n}, activation(a[7]))),
      OP("conv_transpose2d", conv_transpose2d(a[0].x, a[1].x, a[2].x, {a[3].pair(), a[4].pair(), a[5].pair(), a[6].n, a[7].pair()})),
      OP("max_pool1d", max_pool1d(a[0].x, a[1].dims[0], {a[2].dims[0], a[3].dims[0], a[4].dims[0], a[5].flag()})),
      OP("max_pool2d", max_pool2d(a[0].x, a[1].pair(), {a[2].pair(), a[3].pair(), a[4].pair(), a[5].flag()})),
      OP("avg_pool1d", avg_pool1d(a[0].x, a[1].dims[0], {a[2].dims[0], a[3].dims[0], a[4].flag(), a[5].flag()})),
      OP("avg_pool2d", avg_pool2d(a[0].x, a[1].pair(), {a[2].pair(), a[3].pair(), a[4].flag(), a[5].flag()})),
      OP("adaptive_avg_pool1d", adaptive_avg_pool1d(a[0].x, a[1].dims[0])),
      OP("adaptive_avg_pool2d", adaptive_avg_pool2d(a[0].x, a[1].pair())),
      OP("layer_norm", layer_norm(a[0].x, a[1].dims, a[2].x, a[3].x, a[4].v)),
      OP("rms_norm", rms_norm(a[0].x, a[1].dims, a[2].x, a[3].unless_none(a[3].v))),
      OP("batch_norm", batch_norm_part(a)),
      OP("attention", scaled_dot_product_attention(a[0].x, a[1].x, a[2].x, {a[3].x, 0, a[4].flag(), a[5].unless_none(a[5].v)})),
      OP("lstm", recurrent_part(lstm(a[0].x, a[7].x, a[8].x, recurrent_weights(a), direction(a[5])), a[6].n)),
      OP("gru", recurrent_part(gru(a[0].x, a[7].x, recurrent_weights(a), direction(a[5])), a[6].flag())),
  };
  // clang-format on
  return table;
}

}  // namespace gradus::programs
