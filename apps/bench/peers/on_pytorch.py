"""The workloads on PyTorch, eager or compiled: fused Adam, channels-last images and fused attention."""

import sys

import torch
import torch.nn.functional as F
from torch import nn

import shared

memory_at_start = shared.resident_memory("VmRSS:")
peer, folder, workload = sys.argv[1:]
compiled = peer == "torch.compile"


def mlp(activation, *widths):
    layers = [layer for sizes in zip(widths, widths[1:]) for layer in (nn.Linear(*sizes), activation())]
    return nn.Sequential(*layers[:-1])


def cnn():
    def stage(*channels):
        return nn.Conv2d(*channels, 3, padding=1), nn.ReLU(inplace=True), nn.MaxPool2d(2)

    net = nn.Sequential(*stage(1, 32), *stage(32, 64), nn.Flatten(), nn.Linear(3136, 10))
    return net.to(memory_format=torch.channels_last)


class Sequence(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(32, 128, batch_first=True), nn.Linear(128, 10)

    def forward(self, x):
        return self.head(self.lstm(x)[0][:, -1])


class Block(nn.TransformerEncoderLayer):
    """The stock block's weights, with a forward pass that makes none of its copies."""

    def __init__(self):
        super().__init__(128, 4, 512)

    def forward(self, x):
        attention = self.self_attn
        packed = F.linear(self.norm1(x), attention.in_proj_weight, attention.in_proj_bias)
        q, k, v = (part.unflatten(2, (4, 32)).transpose(1, 2) for part in packed.split(128, 2))
        x = x + attention.out_proj(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.linear2(F.gelu(self.linear1(self.norm2(x))))


class Gpt(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(65, 128), nn.Embedding(64, 128)
        self.blocks = nn.Sequential(*(Block() for _ in range(4)))
        self.norm, self.head = nn.LayerNorm(128), nn.Linear(128, 65)

    def forward(self, ids):
        return self.head(self.norm(self.blocks(self.tokens(ids) + self.positions.weight))).flatten(0, 1)


MODELS = {
    "airfoil": lambda: nn.Linear(5, 1),
    "tiny_mlp": lambda: mlp(nn.Tanh, 5, 64, 64, 1),
    "mlp": lambda: mlp(nn.ReLU, 784, 256, 128, 10),
    "wide_mlp": lambda: mlp(nn.ReLU, 1024, 2048, 2048, 10),
    "cnn": cnn,
    "gpt": Gpt,
    "lstm": Sequence,
}


def training(tensors):
    model = MODELS[workload]()
    inputs, targets = tensors.pop("inputs").unbind(), tensors.pop("targets")
    model.load_state_dict(tensors)
    tensors.clear()
    if workload == "cnn":
        inputs = [batch.to(memory_format=torch.channels_last) for batch in inputs]
    criterion = F.mse_loss if targets.is_floating_point() else F.cross_entropy
    targets = (targets if targets.is_floating_point() else targets.flatten(1)).unbind()
    adam = torch.optim.Adam(model.parameters(), lr=1e-4, fused=True)

    def loss_of(x, y):
        return criterion(model(x), y)

    if compiled:
        loss_of = torch.compile(loss_of)

    def step(batch):
        adam.zero_grad()
        loss = loss_of(inputs[batch], targets[batch])
        loss.backward()
        adam.step()
        return loss

    return step, torch.Tensor.item


def update_only(tensors):
    weights = [tensors[f"weight.{i}"].requires_grad_() for i in range(100)]
    for i, weight in enumerate(weights):
        weight.grad = tensors[f"grad.{i}"]
    adam = torch.optim.Adam(weights, lr=1e-4, fused=not compiled)
    update = torch.compile(adam.step) if compiled else adam.step
    return lambda batch: update(), lambda _: (weights[0] * weights[0].grad).mean().item()


def product(tensors):
    if compiled:
        shared.unsupported()
    return lambda batch: tensors["a"] @ tensors["b"], lambda c: c[0, 0].item()


make = training if workload in MODELS else update_only if workload == "adam_10m" else product
step, read = make({name: torch.from_numpy(values) for name, values in shared.read_tensors(folder)})


def run(count):
    for i in range(count):
        step(i % shared.BATCH_COUNT)
    return count


losses = [read(step(i % shared.BATCH_COUNT)) for i in range(shared.BATCH_COUNT + 1)]
shared.serve((losses[0], losses[-1]), run, memory_at_start)
