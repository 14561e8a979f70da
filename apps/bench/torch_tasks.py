"""Times PyTorch on the recipes of two examples. Like them, it counts the seconds of training steps alone.

    python torch_tasks.py char_gpt --recipe muon --validate-every 50 --target 1.88
    python torch_tasks.py fashion_mnist --model cnn --epochs 1

The example of the same name takes the same options and prints the same lines.
"""

import argparse
import gzip
import math
import os
import time
from pathlib import Path

import numpy as np
import torch
import torch_models as models
from torch.nn.functional import cross_entropy


def train(net, optimizers, factor, batches, clip=False):
    """Yields the count of steps and the seconds that they took, after each step."""
    schedules = [torch.optim.lr_scheduler.LambdaLR(optimizer, factor) for optimizer in optimizers]
    parameters, seconds, start = list(net.parameters()), 0, time.perf_counter()
    for step, (x, y) in enumerate(batches, 1):
        for optimizer in optimizers:
            optimizer.zero_grad()
        cross_entropy(net(x).flatten(0, -2), y.flatten()).backward()
        if clip:
            torch.nn.utils.clip_grad_norm_(parameters, 1, foreach=True)
        for part in optimizers + schedules:
            part.step()
        seconds += time.perf_counter() - start
        yield step, seconds
        start = time.perf_counter()


def char_gpt(options):
    text = options.file.read_text()
    numbers = {character: i for i, character in enumerate(sorted(set(text)))}
    tokens, held_out = torch.tensor([numbers[character] for character in text]), len(text) // 10
    windows, validation = tokens[:-held_out].unfold(0, 65, 1), tokens[-held_out:].unfold(0, 65, 64)

    net = models.Gpt(len(numbers))
    adamw = lambda parameters, **more: torch.optim.AdamW(parameters, betas=(0.9, 0.99), fused=True, **more)
    if options.recipe == "adamw":
        steps, optimizers = 2000, [adamw(net.parameters(), lr=0.001)]
    else:
        hidden = [p for p in net.blocks.parameters() if p.dim() == 2]
        rest = [p for p in net.parameters() if not any(p is matrix for matrix in hidden)]
        steps, optimizers = 600, [models.Muon(hidden, 0.02), adamw(rest, lr=0.003, weight_decay=0)]
    factor = lambda i: (i + 1) / 50 if i + 1 < 50 else 0.55 + 0.45 * math.cos(math.pi * (i - 50) / (steps - 50))
    batches = ((windows[rows, :-1], windows[rows, 1:]) for rows in torch.randperm(len(windows)).split(12)[:steps])

    for step, seconds in train(net, optimizers, factor, batches, clip=True):
        if step % options.validate_every == 0 or step == steps:
            with torch.no_grad():
                logits = torch.cat([net(part[:, :-1]) for part in validation.split(48)])
            loss = cross_entropy(logits.flatten(0, 1), validation[:, 1:].flatten()).item()
            print(f"step {step}: held-out loss {loss:.4g}, {seconds:.3g} s of training", flush=True)
            if loss <= options.target:
                break


def fashion_mnist(options):
    def read(part):
        bytes_of = lambda name, header: torch.tensor(
            np.frombuffer(gzip.open(options.data / f"{part}-{name}-ubyte.gz").read(), np.uint8, offset=header))
        images = bytes_of("images-idx3", 16).reshape((-1, 1, 28, 28) if options.model == "cnn" else (-1, 784))
        return images / 255, bytes_of("labels-idx1", 8).long()

    (x, y), (test_x, test_y) = read("train"), read("t10k")
    x, test_x = (x - x.mean()) / x.std(), (test_x - x.mean()) / x.std()
    net = models.cnn().to(memory_format=torch.channels_last) if options.model == "cnn" else models.mlp(784, 256, 128, 10)
    epochs, per_epoch = options.epochs or (5 if options.model == "cnn" else 10), math.ceil(len(x) / 64)
    factor = lambda step: (1 + math.cos(math.pi * step / (epochs * per_epoch))) / 2
    batches = ((x[rows], y[rows]) for _ in range(epochs) for rows in torch.randperm(len(x)).split(64))

    for step, seconds in train(net, [torch.optim.Adam(net.parameters(), 0.002, fused=True)], factor, batches):
        if step % per_epoch == 0:
            with torch.no_grad():
                accuracy = (torch.cat([net(part) for part in test_x.split(250)]).argmax(1) == test_y).double().mean()
            print(f"epoch {step // per_epoch}: accuracy {accuracy:.4g}, {seconds:.3g} s of training", flush=True)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
tasks = parser.add_subparsers(required=True)
task = tasks.add_parser("char_gpt")
task.set_defaults(run=char_gpt)
task.add_argument("file", nargs="?", type=Path, default=Path(os.getenv("GRADUS_DATA", "data/sets"), "tinyshakespeare.txt"))
task.add_argument("--recipe", choices=["adamw", "muon"], default="adamw")
task.add_argument("--validate-every", type=int, default=200)
task.add_argument("--target", type=float, default=0)
task = tasks.add_parser("fashion_mnist")
task.set_defaults(run=fashion_mnist)
task.add_argument("--model", choices=["mlp", "cnn"], default="mlp")
task.add_argument("--epochs", type=int)
task.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))

torch.manual_seed(0)
arguments = parser.parse_args()
arguments.run(arguments)
