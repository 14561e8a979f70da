"""The PyTorch side of tasks.cpp. Where PyTorch has no reader or writer, NumPy or safetensors stands in."""

import itertools
import math
import os
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
import torch_models as models
from torch import nn

TASKS = {}  # name: (make(sizes, backward) -> action, {variant: sizes}, whether it has a backward pass)


def task(name, make, tiny, large, backward=False, **others):
    TASKS[name] = make, {"tiny": tiny, "large": large, **others}, backward


def model_task(name, build, input_shape, tiny, large, batch_1, call=lambda model, x: model(x)):
    def make(n, backward):
        model, x = build(n).train(backward), torch.randn(input_shape(n))
        if x.dim() == 4:
            model, x = model.to(memory_format=torch.channels_last), x.contiguous(memory_format=torch.channels_last)
        parameters = list(model.parameters())
        return (lambda: torch.autograd.grad(call(model, x).sum(), parameters)) if backward else lambda: call(model, x)

    task(name, make, tiny, large, backward=True, batch_1=batch_1)


def in_four_heads(n):
    return n[0], n[1], 4 * n[2]


model_task("mlp", lambda n: models.mlp(n[1], n[2], n[2], 10), lambda n: n[:2], (5, 7, 9), (200, 700, 300), (1, 784, 256))
model_task("cnn", lambda _: models.cnn(), lambda n: (n[0], 1, 28, 28), (2,), (40,), (1,))
model_task("conv_block", lambda n: nn.Sequential(nn.Conv2d(n[1], n[1], 3, padding=1), nn.BatchNorm2d(n[1]), nn.ReLU(), nn.AvgPool2d(2)),
           list, (3, 3, 5, 5), (16, 40, 24, 24), (1, 64, 32, 32))
for name in ("LSTM", "GRU"):
    model_task(name, lambda n, layer=getattr(nn, name): layer(n[2], n[2], 2, bidirectional=True), list,
               (3, 2, 5), (25, 20, 70), (50, 1, 128), lambda model, x: model(x)[0])
model_task("MultiheadAttention", lambda n: nn.MultiheadAttention(4 * n[2], 4, batch_first=True), in_four_heads,
           (2, 5, 3), (8, 100, 32), (1, 64, 32), lambda model, x: model(x, x, x)[0])
model_task("TransformerEncoderLayer", lambda n: nn.TransformerEncoderLayer(4 * n[2], 4, 16 * n[2], batch_first=True),
           in_four_heads, (2, 5, 3), (8, 100, 32), (1, 64, 32))


def on_gradients(name, bind, large=(10, 300, 400)):
    def make(n, _):
        parameters = [torch.randn(n[1:], requires_grad=True) for _ in range(n[0])]
        for parameter in parameters:
            parameter.grad = torch.randn(n[1:])
        return bind(parameters)

    task(name, make, (3, 5, 7), large)


for name, kind, options in [
    ("sgd", "SGD", {"fused": True}), ("sgd:momentum=0.9", "SGD", {"momentum": 0.9, "fused": True}),
    ("momentum", "SGD", {"momentum": 0.9, "dampening": 0.9, "fused": True}), ("adagrad", "Adagrad", {"fused": True}),
    ("rmsprop", "RMSprop", {}), ("adadelta", "Adadelta", {}), ("adam", "Adam", {"fused": True}),
    ("adamw", "AdamW", {"fused": True}), ("amsgrad", "Adam", {"amsgrad": True, "fused": True}),
    ("nadam", "NAdam", {}), ("radam", "RAdam", {}),
]:
    on_gradients(f"optim.{name}", lambda p, kind=kind, options=options: getattr(torch.optim, kind)(p, **options).step)
on_gradients("optim.muon", lambda p: models.Muon(p, 0.02).step, (3, 130, 400))
# The limit keeps falling, so that every call clips.
on_gradients("clip_grad_norm_", lambda p: lambda calls=itertools.count(2): nn.utils.clip_grad_norm_(p, 1 / math.sqrt(next(calls))))
on_gradients("clip_grad_value_", lambda p: lambda: nn.utils.clip_grad_value_(p, 1))


def pinn_step(n, _):
    net, x = models.mlp(1, n[1], n[1], 1, activation=nn.Tanh), torch.rand(n[0], 1, requires_grad=True)
    adam = torch.optim.Adam(net.parameters(), fused=True)

    @torch.enable_grad()
    def step():
        adam.zero_grad()
        u = net(x)
        (slope,) = torch.autograd.grad(u.sum(), x, create_graph=True)
        (torch.autograd.grad(slope.sum(), x, create_graph=True)[0] + u).square().mean().backward()
        adam.step()

    return step


def lbfgs_step(n, _):
    start, weights = torch.randn(n), torch.rand(n)

    def step():
        x = start.clone().requires_grad_()

        def closure():
            x.grad = None
            (loss := (weights * x.square().square()).sum()).backward()
            return loss

        torch.optim.LBFGS([x], max_iter=10, history_size=8, line_search_fn="strong_wolfe").step(closure)

    return step


def epoch(n, _):
    loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(torch.randn(n), torch.randn(n[0])), 32, shuffle=True)
    return lambda: sum(1 for _ in loader)


task("optim.lbfgs", lbfgs_step, (30,), (300000,))
task("pinn_step", pinn_step, (30, 20), (2000, 64))
task("DataLoader", epoch, (70, 5), (3000, 784))


def sync(path):
    os.fsync(descriptor := os.open(path, os.O_RDONLY))
    os.close(descriptor)


def writer(name, write):
    """Like gradus, the peer writes under a temporary name, renames, and waits for the disk after each."""

    def save(x):
        write(x, "peer.part")
        sync("peer.part")
        os.replace("peer.part", "peer")
        sync(".")

    task(name, lambda n, _: lambda x=torch.randn(n): save(x), (5, 7), (1000, 1000))


def reader(name, write, read, large=(1000, 1000)):
    def make(n, _):
        write(torch.randn(n), path := f"{name}-{n[0]}")
        return lambda: read(path)

    task(name, make, (5, 7), large)


def write_npy(x, path):
    with open(path, "wb") as file:
        np.save(file, x.numpy())


def write_safetensors(x, path):
    safetensors.torch.save_file({"x": x}, path)


def write_idx(x, path):
    Path(path).write_bytes(bytes([0, 0, 8, 2]) + np.array(x.shape, ">u4").tobytes() + x.abs().mul(50).byte().numpy().tobytes())


def read_text(path):
    _, tokens = np.unique(np.frombuffer(Path(path).read_text().encode("utf-32-le"), np.uint32), return_inverse=True)
    return torch.from_numpy(tokens)


writer("save_npy", write_npy)
writer("save_safetensors", write_safetensors)
reader("load_npy", write_npy, lambda path: torch.from_numpy(np.load(path)))
# load_file only maps the file; the clone reads it.
reader("load_safetensors", write_safetensors, lambda path: safetensors.torch.load_file(path)["x"].clone())
reader("read_table", lambda x, path: np.savetxt(path, x, "%.6g", ","),
       lambda path: torch.from_numpy(np.loadtxt(path, np.float32, delimiter=",")), (10000, 20))
reader("read_idx", write_idx, lambda path: torch.from_numpy(np.fromfile(path, np.uint8, offset=12)).float())
reader("read_text", lambda x, path: np.savetxt(path, x, "%.6g"), read_text, (2000, 20))
