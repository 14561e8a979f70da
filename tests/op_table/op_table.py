"""Every public op of gradus: how PyTorch computes it, and how to draw arguments for it.

op_table.cpp has the gradus side. `draw(p)` gets a programs.Builder and returns the arguments.
"""

import math
import operator
from dataclasses import dataclass
from typing import Callable

import torch
import torch.nn.functional as F

DTYPES = [torch.float32, torch.float64, torch.int64, torch.bool]
REDUCTIONS = ["none", "mean", "sum"]
ACTIVATIONS = [lambda x: x, torch.relu, torch.tanh]


@dataclass
class Op:
    run: Callable
    draw: Callable
    random: bool = False  # Its values can't be compared.


OPS = {}


def op(name, run, draw, **traits):
    OPS[name] = Op(run, draw, **traits)


def drawn_for(**runs):
    """Registers the decorated function as the way to draw arguments for each of these ops."""

    def register(draw):
        for name, run in runs.items():
            op(name, run, draw)
        return draw

    return register


def from_torch(names):
    return {name: getattr(torch, name) for name in names.split()}


# Making tensors.

op("zeros", lambda shape, t: torch.zeros(shape, dtype=DTYPES[t]), lambda p: (p.shape(), p.type_code))
op("full", torch.full, lambda p: (p.shape(), p.number()))
op("arange", torch.arange, lambda p: (p.pick(0, -2, 0.5), p.size(10**6), p.pick(1, 2, 0.75)))
op("linspace", lambda a, b, n, t: torch.linspace(a, b, n, dtype=DTYPES[t]),
   lambda p: (p.number(), p.number(), p.size(10**6), p.type_code))
op("eye", lambda n, m, t: torch.eye(n, m, dtype=DTYPES[t]), lambda p: (p.size(1000), p.size(1000), p.type_code))
op("rand", lambda shape, t: torch.rand(shape, dtype=DTYPES[t]), OPS["zeros"].draw, random=True)
op("randn", lambda shape, t: torch.randn(shape, dtype=DTYPES[t]), OPS["zeros"].draw, random=True)
op("randint", torch.randint, lambda p: (p.size(1000), p.shape()), random=True)
op("randperm", torch.randperm, lambda p: (p.size(300000),), random=True)
op("bernoulli", torch.bernoulli, lambda p: (p.x(low=0, high=1, grad=False),), random=True)
op("multinomial", lambda x, n, again: torch.multinomial(x, n, bool(again)),
   lambda p: (x := p.x(2, 2, low=0.1, grad=False, large=(300, 1000)), min(x.shape[1], p.pick(1, 20)), p.flag()), random=True)
op("dropout", F.dropout, lambda p: (p.x(), p.pick(0.1, 0.5)), random=True)

# Elementwise.


def extreme(function):
    """torch.minimum and torch.maximum take no plain numbers."""

    def run(a, b):
        dtype = torch.result_type(a, b)
        return function(*(x if torch.is_tensor(x) else torch.tensor(x, dtype=dtype) for x in (a, b)))

    return run


def in_place(method):
    def run(x, *arguments):
        with torch.no_grad():
            if method in ("add_", "sub_"):
                other, alpha = arguments
                return getattr(x * 1, method)(other, alpha=alpha)
            return getattr(x * 1, method)(*arguments)

    return run


@drawn_for(add=operator.add, sub=operator.sub, mul=operator.mul, minimum=extreme(torch.minimum),
           maximum=extreme(torch.maximum), **{name: getattr(operator, name) for name in "eq ne lt le gt ge".split()})
def two_operands(p, low=-2):
    x = p.x(any_type=True, low=low)
    other = p.number() if p.chance(0.25) else p.beside(x, low=low, any_type=True)
    return (other, x) if p.chance(0.3) else (x, other)


def scaled_update(p):
    return (x := p.x(grad=False)), p.within(x, grad=False), p.pick(1, 0.5)


op("div", operator.truediv, lambda p: two_operands(p, low=0.5))
op("pow", operator.pow, lambda p: (x := p.x(low=0.3), p.pick(2, 3, 0.5, -1, 0, 1.7) if p.flag() else p.beside(x))
   if p.chance(0.8) else (p.pick(2, 0.5), p.x()))
op("and", operator.and_, lambda p: (x := p.mask(p.shape()), p.mask(p.narrowed(x.shape))))
op("or", operator.or_, OPS["and"].draw)
op("not", operator.invert, lambda p: (p.mask(p.shape()),))
op("clamp", torch.clamp, lambda p: (p.x(any_type=True), *p.pick((-1, 1), (-0.5, None), (None, 0.75), (-0.25, 1.5))))
op("where", torch.where, lambda p: (p.mask(p.narrowed((x := p.x()).shape)), x, p.beside(x) if p.chance(0.7) else p.number()))
op("masked_fill", torch.masked_fill, lambda p: (x := p.x(any_type=True), p.mask(p.narrowed(x.shape)), p.number()))
op("add_", in_place("add_"), scaled_update)
op("sub_", in_place("sub_"), scaled_update)
for name in ("mul_", "div_", "copy_"):
    op(name, in_place(name), lambda p: (x := p.x(grad=False), p.within(x, low=0.5, grad=False)))
op("fill_", in_place("fill_"), lambda p: (p.x(grad=False), p.number()))
op("clamp_", in_place("clamp_"), lambda p: (p.x(grad=False), -0.5, 1.0))

drawn_for(**from_torch("neg abs sign square floor ceil round exp expm1 sin cos erf isnan isfinite tanh sigmoid relu max min"),
          clone=torch.clone, contiguous=torch.Tensor.contiguous, detach=torch.detach)(lambda p: (p.x(any_type=True),))
drawn_for(**from_torch("sqrt rsqrt log log1p"))(lambda p: (p.x(any_type=True, low=0.2),))
drawn_for(gelu=F.gelu, silu=F.silu)(lambda p: (p.x(),))
drawn_for(leaky_relu=F.leaky_relu, elu=F.elu)(lambda p: (p.x(), p.pick(0.01, 0.3, 1.0)))
op("softplus", F.softplus, lambda p: (p.x(), p.pick(1.0, 2.5), p.pick(20.0, 20.0, 1.0)))
drawn_for(**from_torch("softmax log_softmax cumsum"))(lambda p: (x := p.x(1), p.dim(x)))

# Reductions and sorting.


def over(function):
    """An empty list of dimensions means all of them."""
    return lambda x, dims, keep: function(x, dims or list(range(x.dim())), bool(keep))


def spread(function):
    return lambda x, dims, correction, keep: function(x, dims or None, correction=correction, keepdim=bool(keep))


drawn_for(**{name: over(run) for name, run in from_torch("sum mean logsumexp amax amin").items()})(
    lambda p: (x := p.x(any_type=True), p.dims(x), p.flag()))
drawn_for(any=over(torch.any), all=over(torch.all))(lambda p: (x := p.mask(p.shape()), p.dims(x), p.flag()))
op("norm", lambda x, order, dims, keep: torch.linalg.vector_norm(x, order, dims or None, bool(keep)),
   lambda p: (x := p.x(), p.pick(2, 2, 1, 3, math.inf), p.dims(x), p.flag()))
drawn_for(var=spread(torch.var), stddev=spread(torch.std))(lambda p: (x := p.x(1), p.dims(x), p.pick(1, 0), p.flag()))
drawn_for(max_along=lambda x, dim, keep: x.max(dim, bool(keep)).values,
          min_along=lambda x, dim, keep: x.min(dim, bool(keep)).values,
          sort=lambda x, dim, down: x.sort(dim=dim, descending=bool(down), stable=True).values,
          argsort=lambda x, dim, down: x.argsort(dim=dim, descending=bool(down), stable=True))(
    lambda p: (x := p.x(any_type=True), p.dim(x), p.flag()))
drawn_for(argmax=lambda x, dim, keep: x.argmax(dim, bool(keep)), argmin=lambda x, dim, keep: x.argmin(dim, bool(keep)))(
    lambda p: (x := p.x(any_type=True), p.dim(x) if p.chance(0.8) else None, p.flag()))
op("sum_to_size", torch.Tensor.sum_to_size, lambda p: (x := p.x(), p.narrowed(x.shape)))
op("topk", lambda x, k, dim, largest: x.topk(k, dim, bool(largest)).values,
   lambda p: (x := p.x(1), p.upto(min(x.shape[dim := p.dim(x)], 20), 1), dim, p.flag()))

# Views and rearrangements.


@drawn_for(reshape=torch.reshape)
def new_shape(p):
    x = p.x(any_type=True)
    sizes = p.shuffled(x.shape)
    return x, p.pick(sizes, [-1], sizes[1:] + [-1], [1] + sizes)


@drawn_for(slice=torch.ops.aten.slice.Tensor)
def some_range(p):
    x = p.x(1, any_type=True)
    size = x.shape[dim := p.dim(x)]
    return x, dim, p.pick(0, 1, -size + 1, -size - 2), p.pick(size, -1, size + 3), p.pick(1, 1, 2)


@drawn_for(cat=lambda dim, *parts: torch.cat(parts, dim))
def parts_to_join(p):
    x = p.x(1, any_type=True)
    dim = p.dim(x)
    return dim, x, *(p.of(resized(x.shape, dim, p.upto(x.shape[dim], 1)), any_type=True) for _ in range(p.upto(2, 1)))


def resized(shape, dim, size):
    shape = list(shape)
    shape[dim] = size
    return shape


def part(function):
    return lambda x, n, dim, index: (parts := function(x, n, dim))[index % len(parts)]


def edge_padding(p):
    x = p.x(2, 4, large=(16, 16, 60, 60))
    padded = x.shape[x.dim() - p.pick(*(n for n in (x.dim() - 1, x.dim() - 2) if n > 0)):]
    return x, [p.upto(min(size - 1, 3), -1 if size > 2 else 0) for size in reversed(padded) for _ in range(2)]


def some_index(p, x, dim):
    shape = [size if p.chance(0.7) else p.upto(size, 1) for size in x.shape]
    return p.index(shape, x.shape[dim] if x.dim() else 1)


op("flatten", torch.flatten, lambda p: (x := p.x(any_type=True), p.upto(x.dim() - 1), -1))
op("squeeze", lambda x, dim: x.squeeze() if dim is None else x.squeeze(dim), lambda p: (x := p.x(), p.pick(None, p.dim(x))))
op("unsqueeze", torch.unsqueeze, lambda p: (x := p.x(), p.upto(x.dim(), -x.dim() - 1)))
op("transpose", torch.transpose, lambda p: (x := p.x(any_type=True), p.dim(x), p.dim(x)))
op("permute", torch.permute, lambda p: (x := p.x(any_type=True), p.shuffled(range(x.dim()))))
op("select", torch.select, lambda p: (x := p.x(1, any_type=True), dim := p.dim(x), p.upto(x.shape[dim] - 1, -x.shape[dim])))
op("expand", torch.Tensor.expand,
   lambda p: (x := p.x(0, 3), [2] * p.flag() + [3 if size == 1 else p.pick(size, -1) for size in x.shape]))
op("to", lambda x, t: x.to(DTYPES[t]), lambda p: (p.x(any_type=True), p.upto(3)))
op("stack", lambda dim, *parts: torch.stack(parts, dim),
   lambda p: (p.upto((x := p.x(0, 3)).dim(), -1), x, *(p.of(x.shape) for _ in range(p.upto(2, 1)))))
drawn_for(split=part(torch.split), chunk=part(torch.chunk))(
    lambda p: (x := p.x(1), p.pick(2, 3) if x.numel() < 1000 else 30, p.dim(x), p.upto(3)))
op("pad", lambda x, amounts, value: F.pad(x, amounts, value=value),
   lambda p: (x := p.x(1), [p.upto(2, -1) for _ in range(2 * p.upto(min(x.dim(), 2), 1))], p.number()))
op("pad_reflect", lambda x, amounts: F.pad(x, amounts, "reflect"), edge_padding)
op("pad_replicate", lambda x, amounts: F.pad(x, amounts, "replicate"), edge_padding)
op("flip", torch.flip, lambda p: (x := p.x(any_type=True), p.dims(x)))
op("repeat", torch.Tensor.repeat,
   lambda p: (x := p.x(1, 3, large=(60, 40, 50)), [p.pick(1, 2) for _ in range(x.dim() + p.flag())]))
drawn_for(**from_torch("tril triu"))(lambda p: (p.x(2, any_type=True), p.upto(2, -2)))
op("gather", torch.gather, lambda p: (x := p.x(any_type=True), dim := p.dim(x), some_index(p, x, dim)))
op("scatter_add", torch.scatter_add, lambda p: (x := p.x(), dim := p.dim(x), index := some_index(p, x, dim), p.of(index.shape)))
op("index_select", torch.index_select,
   lambda p: (x := p.x(1, any_type=True), dim := p.dim(x), p.index([p.size(x.shape[dim])], x.shape[dim])))
op("embedding", F.embedding,
   lambda p: (p.index(p.shape(0, 2, (32, 128)), (w := p.x(2, 2, large=(5000, 128))).shape[0]), w, p.pick(None, None, 0, -1)))
op("one_hot", F.one_hot, lambda p: (p.index(p.shape(0, 2, (64, 100)), n := p.size(100)), p.pick(n, -1)))

# Products and linear algebra.


@drawn_for(matmul=torch.matmul)
def factors(p):
    a = p.x(1, 4, large=p.pick((500, 400), (24, 100, 64), (1500, 700), (6, 8, 64, 32)))
    inner, cols = a.shape[-1], p.size(a.shape[-1] // 2)
    return a, p.of([inner] if p.chance(0.2) else [*p.narrowed(a.shape[:-2]), inner, cols])


@drawn_for(linear=lambda x, w, b, activation: ACTIVATIONS[activation](F.linear(x, w, b)))
def linear_layer(p):
    x, out = p.x(1, 3, large=p.pick((256, 500), (12, 64, 200), (1, 1000))), p.size(400)
    return x, p.of([out, x.shape[-1]]), p.maybe([out]), p.upto(2)


def well_conditioned(p, rows, cols):
    noise = p.fresh([rows, cols], low=-1 / max(rows, cols, 1), high=1 / max(rows, cols, 1))
    return p.step("add", noise, p.step("mul", p.step("eye", rows, cols, p.type_code), 2))


def matrix_tanh(x):
    values, vectors = torch.linalg.eigh(x + x.transpose(0, -1))
    return vectors * values.tanh() @ vectors.T


def least_squares(a, b):
    solution = torch.linalg.lstsq(a, b if b.dim() > 1 else b[:, None], driver="gelsd").solution
    return solution if b.dim() > 1 else solution[:, 0]


op("solve", torch.linalg.solve, lambda p: (well_conditioned(p, n := p.size(300), n), p.fresh(p.pick([n], [n, p.size(30)]))))
op("lstsq", least_squares, lambda p: (well_conditioned(p, m := p.size(400), p.size(60)), p.fresh(p.pick([m], [m, p.size(5)]))))
op("eigh", matrix_tanh, lambda p: (p.fresh([n := p.size(150), n], special=False),))

# Losses.


def pointwise(p):
    return (x := p.x()), p.of(x.shape), p.upto(2)


def classified(p):
    x = p.x(1, 3, large=p.pick((1000, 1000), (20000, 10), (32, 20, 1000)))
    dim = min(x.dim() - 1, 1)
    classes = x.shape[dim]
    target = p.index(x.shape[:dim] + x.shape[dim + 1:], classes)
    return x, target, p.upto(2), p.maybe([classes], low=0.5, grad=False), p.pick(-100, -100, 0)


@drawn_for(soft_cross_entropy=lambda x, t, r, w, smoothing: F.cross_entropy(x, t, w, reduction=REDUCTIONS[r], label_smoothing=smoothing))
def soft_targets(p):
    x = p.x(1, 3, large=(1000, 1000))
    return x, p.of(x.shape, low=0, high=1), p.upto(2), p.maybe([x.shape[min(x.dim() - 1, 1)]], low=0.5, grad=False), p.pick(0.0, 0.1)


op("mse_loss", lambda x, t, r: F.mse_loss(x, t, reduction=REDUCTIONS[r]), pointwise)
op("l1_loss", lambda x, t, r: F.l1_loss(x, t, reduction=REDUCTIONS[r]), pointwise)
op("huber_loss", lambda x, t, r, delta: F.huber_loss(x, t, REDUCTIONS[r], delta), lambda p: (*pointwise(p), p.pick(1.0, 0.4)))
op("bce_with_logits",
   lambda x, t, r, w, positive: F.binary_cross_entropy_with_logits(x, t, w, reduction=REDUCTIONS[r], pos_weight=positive),
   lambda p: (x := p.x(), p.of(x.shape, low=0, high=1), p.upto(2), *(p.maybe(x.shape[-1:], low=0.5, grad=False) for _ in range(2))))
op("nll_loss", lambda x, t, r, w, ignored: F.nll_loss(x, t, w, ignore_index=ignored, reduction=REDUCTIONS[r]), classified)
op("cross_entropy",
   lambda x, t, r, w, ignored, smoothing: F.cross_entropy(x, t, w, ignore_index=ignored, reduction=REDUCTIONS[r], label_smoothing=smoothing),
   lambda p: (*classified(p), p.pick(0.0, 0.0, 0.2)))

# Convolution, pooling, normalization, attention and recurrence.


def images(p, axes):
    return p.x(axes + 1, axes + 2, large=(16, 32, 400) if axes == 1 else p.pick((16, 32, 28, 28), (8, 64, 16, 16), (4, 8, 90, 90)))


def window(p, x, axes):
    """A kernel, a stride, a padding and a dilation that fit."""
    dilation = [p.pick(1, 1, 1, 2) for _ in range(axes)]
    kernel = [max(1, min(p.pick(1, 2, 3, 3), (size - 1) // d + 1)) for size, d in zip(x.shape[-axes:], dilation)]
    return kernel, [p.pick(1, 1, 2) for _ in kernel], [p.upto(k // 2) for k in kernel], dilation


def filters(p, axes, transposed=False):
    x = images(p, axes)
    channels = x.shape[-axes - 1]
    groups = p.pick(1, 1, p.pick(*(g for g in (1, 2, 3, max(channels, 1)) if channels % g == 0)))
    kernel, stride, padding, dilation = window(p, x, axes)
    each = p.size(max(48 // groups, 1)) if groups == 1 or x.numel() > 1000 else p.pick(1, 2)
    weight = p.of([channels, each, *kernel] if transposed else [each * groups, channels // groups, *kernel])
    first = x, weight, p.maybe([each * groups]), stride, padding
    return (*first, [p.upto(s - 1) for s in stride], groups, dilation) if transposed else (*first, dilation, groups, p.upto(2))


for axes in (1, 2):
    conv, largest, average, adaptive = (getattr(F, f"{name}{axes}d") for name in ("conv", "max_pool", "avg_pool", "adaptive_avg_pool"))
    op(f"conv{axes}d", lambda *a, conv=conv: ACTIVATIONS[a[-1]](conv(*a[:-1])), lambda p, axes=axes: filters(p, axes))
    op(f"max_pool{axes}d", lambda *a, pool=largest: pool(*a[:-1], ceil_mode=bool(a[-1])),
       lambda p, axes=axes: (x := images(p, axes), *window(p, x, axes), p.flag()))
    op(f"avg_pool{axes}d", lambda *a, pool=average: pool(*a[:-2], bool(a[-2]), bool(a[-1])),
       lambda p, axes=axes: (x := images(p, axes), *window(p, x, axes)[:3], p.flag(), p.flag()))
    op(f"adaptive_avg_pool{axes}d", adaptive, lambda p, axes=axes: (images(p, axes), [p.pick(1, 2, 3, 5) for _ in range(axes)]))
op("conv_transpose2d", F.conv_transpose2d, lambda p: filters(p, 2, transposed=True))


def normalized(p):
    x = p.x(1, 3, large=p.pick((2000, 400), (32, 100, 128)))
    shape = list(x.shape[-p.pick(1, 1, 2):])
    return x, shape, p.maybe(shape)


def batch_norm(x, mean, variance, weight, bias, training, momentum, eps, statistics):
    mean, variance = (None if t is None else t.clone() for t in (mean, variance))
    # PyTorch 2.14's backward pass reads a strided weight as if it were contiguous.
    weight = None if weight is None else weight.contiguous()
    y = F.batch_norm(x, mean, variance, weight, bias, bool(training), momentum, eps)
    return torch.cat([mean, variance]) if statistics else y


@drawn_for(batch_norm=batch_norm)
def batch(p):
    x = p.x(2, 4, large=p.pick((2000, 300), (32, 32, 28, 28), (64, 32, 300)))
    channels, training = x.shape[1:2], p.pick(1, 1, 0)
    tracked = not training or p.chance(0.7)
    running = [p.fresh(channels, low=0.5, grad=False) if tracked else None for _ in range(2)]
    return x, *running, p.maybe(channels), p.maybe(channels), training, 0.2, 1e-2, int(tracked and p.rarely())


@drawn_for(attention=lambda q, k, v, mask, causal, scale: F.scaled_dot_product_attention(q, k, v, mask, 0, bool(causal), scale=scale))
def attended(p):
    q = p.x(2, 4, large=p.pick((8, 4, 128, 32), (2, 4, 400, 64)))
    *batch_shape, queries, width = q.shape
    keys = p.size(queries)
    k, v = p.of([*batch_shape, keys, width]), p.of([*batch_shape, keys, p.pick(width, width, p.size(width))])
    causal = p.flag()
    mask = None if causal or p.flag() else p.pick(p.mask, lambda shape: p.fresh(shape, grad=False))([queries, keys])
    return q, k, v, mask, causal, p.pick(None, 0.3)


def recurrent(cell):
    def run(x, w_ih, w_hh, b_ih, b_hh, reverse, wanted, *states):
        states = [(x.new_zeros(x.shape[1], w_hh.shape[1]) if s is None else s)[None] for s in states]
        weights = [w for w in (w_ih, w_hh, b_ih, b_hh) if w is not None]
        output, *last = cell(x.flip(0) if reverse else x, states if len(states) > 1 else states[0], weights,
                             b_ih is not None, 1, 0.0, torch.is_grad_enabled(), False, False)
        return last[wanted - 1][0] if wanted else output.flip(0) if reverse else output

    return run


def sequence(p, gates, states):
    x, hidden = p.x(3, 3, large=(30, 24, 40)), p.size(100, most=3)
    small = {"low": -1 / max(hidden, 1) ** 0.5, "high": 1 / max(hidden, 1) ** 0.5}
    weights = [p.of([gates * hidden, width], **small) for width in (x.shape[2], hidden)]
    biases = [p.of([gates * hidden]) for _ in range(2)] if p.chance(0.7) else [None, None]
    return x, *weights, *biases, p.flag(), p.upto(states), *(p.maybe([x.shape[1], hidden]) for _ in range(states))


op("layer_norm", F.layer_norm, lambda p: (*(a := normalized(p)), p.maybe(a[1]), 1e-2))
op("rms_norm", F.rms_norm, lambda p: (*normalized(p), p.pick(None, 1e-2)))
op("lstm", recurrent(torch.lstm), lambda p: sequence(p, 4, 2))
op("gru", recurrent(torch.gru), lambda p: sequence(p, 3, 1))
