"""The Python peers' side of the protocol in ../protocol.hpp."""

import sys
import time
from pathlib import Path

import numpy as np

BATCH_COUNT = 16


def resident_memory(field):
    words = Path("/proc/self/status").read_text().split()
    return int(words[words.index(field) + 1]) * 1024


def read_tensors(folder):
    """Yields gradus's weights and batches by name, one at a time."""
    for line in (Path(folder) / "index").read_text().splitlines():
        name, dtype, *shape = line.split()
        values = np.fromfile(Path(folder) / name, {"f32": np.float32, "i64": np.int64}[dtype])
        yield name, values.reshape([int(size) for size in shape])


def serve(losses_on, run, memory_at_start):
    """`losses_on(batches)` takes a step on each of these batches, and returns the losses.

    `run(count)` takes at least that many steps, waits for them, and returns how many it took.
    """
    losses = losses_on([i % BATCH_COUNT for i in range(int(sys.stdin.readline()))] + [0])
    print(losses[0], losses[-1], flush=True)
    for line in sys.stdin:
        started = time.perf_counter()
        count = run(int(line))
        seconds = time.perf_counter() - started
        print(seconds / count, resident_memory("VmHWM:") - memory_at_start, 0, flush=True)
