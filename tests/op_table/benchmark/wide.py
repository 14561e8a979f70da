"""Times every op, layer, loss, optimizer, reader and writer in gradus and in PyTorch, slowest ratio first.

A "backward" case is a forward and a backward pass. The ratio is PyTorch's time over gradus's. The two take turns,
and each side's time is the better of its turns' medians.
"""

import argparse
import contextlib
import math
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import torch

sys.path[:0] = [str(Path(__file__).resolve().parents[3] / folder) for folder in ("tests/op_table", "apps/bench")]
from op_table import DTYPES, OPS
from programs import Builder, line, values_of
from tasks import TASKS

TURNS, ROUNDS, ROUND_SECONDS, GROUP = 2, 5, 0.0015, 60
# name, whether it is large, type, layouts to choose from
VARIANTS = [("tiny", False, torch.float32, ["contiguous"]), ("large", True, torch.float32, ["contiguous"]),
            ("large-strided", True, torch.float32, ["permuted", "permuted", "sliced", "expanded"]),
            ("large-f64", True, torch.float64, ["contiguous"])]
# A view's cost doesn't grow with the input, so it would only flatter the large cases. These views' gradients do.
PARTS = {"slice", "select", "split", "chunk"}


def near(rng, size):
    return size if size <= 1 else max(2, round(size * rng.uniform(0.8, 1.2)))


class TimedBuilder(Builder):
    """Its inputs are described and not listed, and may be large."""

    def __init__(self, large, scale, *arguments):
        super().__init__(*arguments)
        self.large, self.scale = large, scale

    def rarely(self):
        return False

    def size(self, large, most=5):
        return near(self.rng, large) if self.large else super().size(large, most)

    def shape(self, least=0, most=4, large=None):
        if not self.large:
            return super().shape(least, most)
        shapes = [(600000,), (800, 750), (30000, 20), (20, 30000), (64, 100, 90), (32, 24, 28, 28)]
        typical = large or self.pick(*(s for s in shapes if least <= len(s) <= most))
        return [near(self.rng, max(1, round(size * self.scale ** (1 / len(typical))))) for size in typical]

    def leaf(self, shape, dtype, grad, low, high, special):
        real = dtype.is_floating_point
        value = torch.rand(shape, dtype=dtype) * (high - low) + low if real else torch.randint(low, high, shape).to(dtype)
        return self.input(value.requires_grad_(grad), line("random", shape, DTYPES.index(dtype), grad, low, high))


def op_cases(name, options, wanted):
    for variant, large, dtype, layouts in VARIANTS:
        key = f"{options.seed} {name} {variant}"
        passes = [p for p in ("forward", "backward") if wanted(f"{name} {variant} {p}")]
        if not passes:
            continue
        p = TimedBuilder(large, options.scale, "", key, dtype, random.Random(key).choice(layouts))
        arguments = OPS[name].draw(p)
        y = p.step(name, *arguments)
        described = " ".join(str(list(a.shape)) if torch.is_tensor(a) else str(a) for a in values_of(arguments))
        detail = described.replace(", ", ",") + ("" if p.layout == "contiguous" else f" ({p.layout})")
        is_view = large and any(y.untyped_storage().data_ptr() == x.data_ptr() for x in p.inputs)
        for kind in passes:
            if kind == "forward" and not is_view:
                yield f"{name} {variant} {kind}", detail, p.lines[1:], op_action(OPS[name].run, values_of(arguments), None)
            if kind == "backward" and y.requires_grad and (not is_view or name in PARTS):
                yield f"{name} {variant} {kind}", detail, p.lines[1:], op_action(OPS[name].run, values_of(arguments), y.value)


def op_action(run, arguments, y):
    arguments = [a.detach().requires_grad_(y is not None) if torch.is_tensor(a) and a.requires_grad else a for a in arguments]
    if y is None:
        return lambda: run(*arguments)
    variables, weights = [a for a in arguments if torch.is_tensor(a) and a.requires_grad], torch.rand(y.shape, dtype=y.dtype)

    def forward_and_backward():
        for variable in variables:
            variable.grad = None
        run(*arguments).backward(weights)

    return forward_and_backward


def task_cases(name, options, wanted):
    make, variants, has_backward = TASKS[name]
    for variant, typical in variants.items():
        rng = random.Random(f"{options.seed} {name} {variant}")
        sizes = [near(rng, size) for size in typical]
        for kind in ("forward", "backward") if has_backward and variant != "batch_1" else ("forward",):
            if wanted(label := f"{name} {variant} {kind}"):
                yield label, str(sizes), [line(name, sizes)], make(sizes, kind == "backward")


def seconds_per_call(action, calls):
    start = time.perf_counter()
    for _ in range(calls):
        action()
    return (time.perf_counter() - start) / calls


def time_pytorch(label, action):
    with torch.set_grad_enabled(label.endswith("backward")):
        action()
        calls = int(ROUND_SECONDS / seconds_per_call(action, 1)) + 1
        return statistics.median(seconds_per_call(action, calls) for _ in range(ROUNDS))


def take_turn(cases, options):
    """Yields the label, the details, gradus's time and the time that it is compared with."""
    time.sleep(0 if options.threads else 0.25)  # until PyTorch's threads stop spinning
    text = "".join(f"program {label}\n" + "\n".join(lines) + "\n" for label, _, lines, _ in cases)
    threads = ["--threads", f"{options.threads},1"] if options.threads else []
    output = subprocess.run([options.timer, "--rounds", str(ROUNDS), "--round-seconds", str(ROUND_SECONDS), *threads],
                            input=text, stdout=subprocess.PIPE, text=True, check=True).stdout
    for (label, detail, _, action), times in zip(cases, output.splitlines(), strict=True):
        ours, *alone = map(float, times.split())
        yield label, detail, ours, alone[0] if alone else time_pytorch(label, action)


def time_group(cases, options):
    for turns in zip(*(list(take_turn(cases, options)) for _ in range(TURNS))):
        labels, details, ours, theirs = zip(*turns)
        yield labels[0], details[0], min(ours), min(theirs)


def report(rows, options):
    ours, theirs, least = (f"{options.threads} threads", "1 thread", 1 / 1.1) if options.threads else ("gradus", "PyTorch", 0.8)
    print(f"{'ratio':>7} {ours + ' us':>13} {theirs + ' us':>13}  case")
    for label, detail, a, b in sorted(rows, key=lambda row: row[3] / row[2]):
        print(f"{b / a:7.2f} {a * 1e6:13.2f} {b * 1e6:13.2f}  {label}  {detail}")
    for group in ("tiny", "batch_1", "large", "large-strided", "large-f64", "large.*"):
        if ratios := [b / a for label, _, a, b in rows if re.fullmatch(group, label.split()[1])]:
            print(f"{group:14} {len(ratios):4} cases, geometric mean {math.exp(statistics.fmean(map(math.log, ratios))):6.2f},"
                  f" lowest {min(ratios):.2f}, {sum(r < least for r in ratios)} below {least:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timer", type=lambda path: Path(path).resolve(), help="the program time_programs")
    parser.add_argument("--seed", type=int, default=0, help="chooses the sizes, options and layouts")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the elements of the ops' large inputs")
    parser.add_argument("--only", default="", help="a regular expression for cases such as 'sum large-f64 backward'")
    parser.add_argument("--threads", type=int, help="compare gradus on this many threads with gradus on one")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    wanted, rows, group = re.compile(options.only).search, [], []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in [*OPS, *TASKS]:
            group += (op_cases if name in OPS else task_cases)(name, options, wanted)
            if len(group) >= GROUP:
                rows += time_group(group, options)
                group = []
        rows += time_group(group, options)
    report(rows, options)


if __name__ == "__main__":
    main()
