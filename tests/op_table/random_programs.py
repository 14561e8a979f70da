"""Runs seeded random programs of ops in PyTorch and in gradus, and reports where the two differ.

The programs share and reuse tensors, and have views, broadcasts, empty and size-1 dimensions, ties, infinities
and NaN. Some calls are spoiled on purpose, to see that both sides refuse them.
"""

import argparse
import collections
import contextlib
import math
import re
import subprocess
import sys
import warnings
from pathlib import Path

import torch

from differences import HAVE_IMPLICIT_ZEROS, LINALG, Call, deliberate_difference, upsets_pytorch
from op_table import OPS
from programs import Builder, Node, line, values_of

NAMES = [name for name, op in OPS.items() if not op.random]
LEFT_OUT = collections.Counter()
LARGEST_VALUE = 1e3  # Past this, cancellation in a later step says more about rounding than about the ops.


class TooLarge(Exception):
    pass


class RandomBuilder(Builder):
    sizes, most_elements = (1, 1, 2, 3, 4, 5, 9, 17), 600

    def __init__(self, seed):
        super().__init__(seed, seed, torch.float32 if seed % 2 else torch.float64)
        self.gradients_compare = True
        self.empty_rate, self.special_rate, self.tie_rate = self.pick(0, 0, 0, 0.12), self.pick(0, 0, 0, 0.1), self.pick(0, 0, 0.7)

    def size(self, large, most=5):
        return 0 if self.chance(self.empty_rate) else min(self.pick(*self.sizes), most if most < 5 else math.inf)

    def shape(self, least=0, most=4, large=None):
        while math.prod(shape := [self.size(0) for _ in range(self.upto(most, least))]) > self.most_elements / 4:
            pass
        return shape

    def leaf(self, shape, dtype, grad, low, high, special):
        def real():
            if special and self.chance(self.special_rate):
                return self.pick(math.inf, -math.inf, math.nan, 0.0)
            value = self.rng.uniform(low, high)
            return float(round(value)) if special and high - low > 2 and self.chance(self.tie_rate) else round(value, 3)

        if math.prod(shape) > 100_000:
            raise TooLarge
        if not dtype.is_floating_point:
            return super().leaf(shape, dtype, grad, low, high, special)
        return self.literal(shape, dtype, grad and self.chance(0.85), [real() for _ in range(math.prod(shape))])

    def fresh(self, shape, dtype=None, any_type=False, **options):
        self.layout = self.pick("contiguous", "contiguous", "contiguous", "permuted", "sliced")
        if any_type and self.chance(0.15):
            dtype = self.pick(torch.int64, torch.int64, torch.bool)
            options.update(low=-3 if dtype == torch.int64 else 0, high=4 if dtype == torch.int64 else 2)
        return super().fresh(shape, dtype, **options)

    def existing(self, fits, rate, dtype=None, grad=True, any_type=False, **_):
        found = [n for n in self.nodes if fits(n) and (any_type or n.dtype == (dtype or self.dtype)) and (grad or not n.requires_grad)]
        return (found[-1] if self.chance(0.7) else self.pick(*found)) if found and self.chance(rate) else None

    def x(self, least=0, most=4, large=None, **options):
        return self.existing(lambda n: least <= n.dim() <= most, 0.92, **options) or super().x(least, most, **options)

    def of(self, shape, **options):
        return self.existing(lambda n: list(n.shape) == list(shape), 0.5, **options) or self.fresh(shape, **options)

    def spoiled(self, arguments):
        """One tensor is replaced by another, or one size or dimension is moved a little."""
        arguments, i = list(arguments), self.rng.randrange(len(arguments))
        if isinstance(arguments[i], Node):
            shape = [size + self.pick(0, 0, 1) for size in arguments[i].shape][self.pick(0, 0, 1):] + [1] * self.pick(0, 0, 1)
            arguments[i] = self.fresh(shape, arguments[i].dtype, grad=arguments[i].requires_grad, low=0, high=2)
        elif isinstance(arguments[i], list) and arguments[i]:
            at = self.rng.randrange(len(arguments[i]))
            arguments[i] = [value + self.pick(-3, -1, 1, 3) * (j == at) for j, value in enumerate(arguments[i])]
        elif type(arguments[i]) is int and self.choice_arguments.isdisjoint({i, i - len(arguments)}):
            arguments[i] += self.pick(-5, -1, 1, 5)
        return arguments

    def grow(self):
        """Adds an op. Returns whether the program can go on."""
        name = self.pick(*NAMES)
        self.choice_arguments = CHOICES.get(name, set())
        lines, nodes, inputs = len(self.lines), len(self.nodes), len(self.inputs)
        arguments = OPS[name].draw(self)
        if self.chance(0.06):
            arguments = self.spoiled(arguments)
        call, result, refusal = Call(name, values_of(arguments), False), None, None
        if not upsets_pytorch(call):
            try:
                result = self.step(name, *arguments)
            except (RuntimeError, IndexError, ValueError, TypeError, AssertionError) as error:
                call.refused, refusal = True, str(error).splitlines()[0]
        if reason := deliberate_difference(call):
            LEFT_OUT[reason] += 1
        elif refusal:
            self.lines += [line(name, *arguments), "refused", f"// {refusal}"]
            return False
        elif result.numel() <= self.most_elements and not result.double().nan_to_num(0, 0, 0).abs().gt(LARGEST_VALUE).any():
            self.expect()
            if name in HAVE_IMPLICIT_ZEROS | LINALG | {"amax", "amin", "norm"} and result.requires_grad:
                result.register_hook(self.note_gradient)
            return True
        del self.lines[lines:], self.nodes[nodes:], self.inputs[inputs:]
        return True

    def note_gradient(self, gradient):
        self.gradients_compare &= gradient is None or bool(gradient.isfinite().all())


class LargeBuilder(RandomBuilder):
    """Its sizes cross the kernels' vectors, tiles and chunks."""

    sizes, most_elements = (1, 2, 3, 5, 17, 33, 70, 131, 600), 30_000

    def grow(self):
        lines, nodes, inputs = len(self.lines), len(self.nodes), len(self.inputs)
        with contextlib.suppress(TooLarge):
            return super().grow()
        del self.lines[lines:], self.nodes[nodes:], self.inputs[inputs:]
        return True


# Arguments that stand for an enum or select a result: other values have no meaning on either side.
CHOICES = {**dict.fromkeys(["zeros", "linspace", "eye", "to", "linear", "conv1d", "conv2d", "split", "chunk", "batch_norm"], {-1}),
           **{name: {2} for name in OPS if "loss" in name or "entropy" in name or "bce" in name}, "lstm": {6}, "gru": {6}}


def program(seed, large):
    p = (LargeBuilder if large else RandomBuilder)(seed)
    if all(p.grow() for _ in range(p.upto(8, 1))) and p.nodes:
        without_gradients = p.text()
        try:
            p.expect_gradients()
        except RuntimeError:
            p.gradients_compare = False
        if not p.gradients_compare:
            LEFT_OUT["gradients that PyTorch refuses, or that carry an infinity or a NaN into the fused layers, linalg, amax, amin or norm"] += 1
            return without_gradients
    return p.text()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checker", help="the program check_programs")
    parser.add_argument("--count", type=int, default=20000)
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--large", action="store_true", help="tensors of thousands of elements")
    parser.add_argument("--out", type=Path, default=Path("out/random-programs"), help="where differing programs are kept")
    options = parser.parse_args()
    torch.set_num_threads(1)
    # With oneDNN, PyTorch 2.14's f32 convolution misreads some permuted weights and disagrees with its own f64 one.
    torch.backends.mkldnn.enabled = False
    warnings.simplefilter("ignore")

    waiting = [(seed, program(seed, options.large)) for seed in range(options.seed, options.seed + options.count)]
    steps = sum(text.count("\ngives ") for _, text in waiting)
    refusals = sum("\nrefused" in text for _, text in waiting)
    gradients = sum(text.count("\ngradient ") for _, text in waiting)
    kinds = collections.defaultdict(list)
    while waiting:
        batch = waiting[:500]
        run = subprocess.run([options.checker], input="".join(text for _, text in batch), capture_output=True, text=True)
        verdicts = run.stdout.splitlines() + ([f"crash: status {run.returncode} {run.stderr}"] if run.returncode else [])
        for (seed, text), verdict in zip(batch, verdicts):
            if verdict:
                kinds[re.sub(r"(#|\[|-?\d|-?inf|-?nan)[^ ]*", "", verdict)[:70]].append((len(text), seed, verdict, text))
        del waiting[: len(verdicts)]

    for reason, count in LEFT_OUT.most_common():
        print(f"{count:5} left out: {reason}")
    for found in sorted(kinds.values(), key=len, reverse=True):
        options.out.mkdir(parents=True, exist_ok=True)
        for _, seed, verdict, text in found:
            (options.out / f"{seed}.txt").write_text(f"// {verdict}\n{text}")
        print(f"{len(found):5} like program {min(found)[1]}: {min(found)[2]}")
    differing = sum(map(len, kinds.values()))
    print(f"{options.count} programs, {steps} results, {gradients} gradients, {refusals} refusals: {differing} programs differ")
    return differing > 0


if __name__ == "__main__":
    sys.exit(main())
