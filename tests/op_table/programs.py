"""Draws programs of ops, runs them in PyTorch and writes them in the text form that program.hpp describes."""

import math
import random
from dataclasses import dataclass

import torch
from op_table import DTYPES, OPS


@dataclass(eq=False)
class Node:
    """The result of one step."""

    number: int
    value: torch.Tensor

    def __getattr__(self, name):
        return getattr(self.value, name)


def word(argument, digits=None):
    if isinstance(argument, Node):
        return f"#{argument.number}"
    if torch.is_tensor(argument):
        digits = digits or (9 if argument.dtype == torch.float32 else 17)
        return "[" + ",".join(f"{value:.{digits}g}" for value in argument.detach().double().flatten().tolist()) + "]"
    if isinstance(argument, (list, tuple)):
        return "[" + ",".join(map(word, argument)) + "]"
    return "none" if argument is None else repr(int(argument) if isinstance(argument, bool) else argument)


def line(name, *arguments):
    return " ".join([name, *map(word, arguments)])


def values_of(arguments):
    return [a.value if isinstance(a, Node) else a for a in arguments]


def output_weights(y):
    return ((torch.arange(y.numel()) * 7 % 11 - 4.5) / 4).to(y.dtype).reshape(y.shape)


class Builder:
    """One program. Its inputs are new, small, of odd sizes, and free of ties and special values.

    Subclasses draw other inputs. `layout` is "contiguous", "permuted", "sliced" or "expanded".
    """

    def __init__(self, name, seed, dtype, layout="contiguous"):
        self.rng = random.Random(seed)
        self.dtype, self.type_code, self.layout = dtype, DTYPES.index(dtype), layout
        self.nodes, self.inputs, self.lines = [], [], [f"program {name}"]

    def text(self):
        return "\n".join(self.lines) + "\n"

    def add(self, value, text):
        self.lines.append(text)
        self.nodes.append(Node(len(self.nodes), value))
        return self.nodes[-1]

    def step(self, name, *arguments):
        return self.add(OPS[name].run(*values_of(arguments)), line(name, *arguments))

    def expect(self, digits=None):
        y = self.nodes[-1].value
        self.lines.append(line("gives", y.shape, DTYPES.index(y.dtype)) + " " + word(y, digits))

    def expect_gradients(self, digits=None):
        y = self.nodes[-1].value
        leaves = [n for n in self.inputs if n.requires_grad] if y.requires_grad else []
        gradients = torch.autograd.grad(y, values_of(leaves), output_weights(y), allow_unused=True) if leaves else []
        for leaf, gradient in zip(leaves, gradients):
            self.lines.append(f"gradient {word(leaf)} {word(torch.zeros_like(leaf.value) if gradient is None else gradient, digits)}")

    # Plain choices.

    def pick(self, *options):
        return self.rng.choice(options)

    def chance(self, probability):
        return self.rng.random() < probability

    def rarely(self):
        """For a variant of an op that only checks need."""
        return self.chance(0.25)

    def flag(self):
        return self.pick(0, 1)

    def upto(self, most, least=0):
        return self.rng.randint(min(least, most), most)

    def shuffled(self, items):
        return self.rng.sample(list(items), len(items))

    def number(self):
        return self.pick(2, -1, 0.5, 1.25)

    def dim(self, x):
        rank = max(x.dim(), 1)
        return self.upto(rank - 1, -rank)

    def dims(self, x):
        return [d - x.dim() * self.flag() for d in self.shuffled(range(x.dim()))[: self.pick(0, 1, 1, 1, 2)]]

    # Shapes. `large` is what the benchmark uses.

    def size(self, large, most=5):
        return min(self.pick(2, 3, 3, 5), most)

    def shape(self, least=0, most=4, large=None):
        while True:
            shape = [self.size(0) for _ in range(self.upto(most, max(least, min(most, self.pick(1, 2, 2)))))]
            if math.prod(shape) <= (60 if len(shape) > 3 else 30):
                return shape

    def narrowed(self, shape):
        """A shape that broadcasts to this one."""
        if self.chance(0.4):
            return list(shape)
        return [1 if self.chance(0.35) else size for size in shape[self.pick(0, 0, 1):]]

    # Tensors.

    def leaf(self, shape, dtype, grad, low, high, special):
        count = math.prod(shape)
        if dtype.is_floating_point:
            grid = max(2000, 2 * count)  # Odd points of it are neither tied nor on a kink.
            values = [round(low + (high - low) * (2 * i + 1) / (2 * grid), 5) for i in self.rng.sample(range(grid), count)]
        else:
            values = [self.rng.randrange(low, max(high, low + 1)) for _ in range(count)]
        return self.literal(shape, dtype, grad, values)

    def literal(self, shape, dtype, grad, values):
        value = torch.tensor(values, dtype=dtype).reshape(shape).clone().requires_grad_(grad)
        return self.input(value, line("input", shape, DTYPES.index(dtype), grad, values))

    def input(self, value, text):
        node = self.add(value, text)
        self.inputs.append(node)
        return node

    def fresh(self, shape, dtype=None, grad=True, low=-2, high=2, special=True, any_type=False):
        dtype, shape = dtype or self.dtype, list(shape)

        def leaf(sizes):
            return self.leaf(sizes, dtype, grad and dtype.is_floating_point, low, high, special)

        if self.layout == "permuted" and len(shape) > 1:
            order = [0, *range(2, len(shape)), 1] if len(shape) > 2 else [1, 0]
            return self.step("permute", leaf([shape[d] for d in order]), [order.index(d) for d in range(len(shape))])
        if self.layout == "sliced" and shape:
            step = self.pick(1, 2)
            return self.step("slice", leaf([*shape[:-1], shape[-1] * step + 1]), -1, 1, shape[-1] * step + 1, step)
        if self.layout == "expanded" and shape and special and not self.nodes:
            return self.step("expand", leaf([1, *shape[1:]]), shape)
        return leaf(shape)

    def of(self, shape, **options):
        return self.fresh(shape, **options)

    def x(self, least=0, most=4, large=None, **options):
        return self.fresh(self.shape(least, most, large), **options)

    def within(self, x, **options):
        return self.of(self.narrowed(x.shape), **options)

    def beside(self, x, **options):
        """A tensor that broadcasts with x, each perhaps growing the other."""
        return self.of([2 if size == 1 == own and self.flag() else size
                        for size, own in zip(self.narrowed(x.shape)[::-1], x.shape[::-1])][::-1], **options)

    def maybe(self, shape, **options):
        return self.of(shape, **options) if self.chance(0.6) else None

    def mask(self, shape):
        return self.of(shape, dtype=torch.bool, low=0, high=2)

    def index(self, shape, bound):
        return self.fresh(shape, dtype=torch.int64, low=0, high=bound)
