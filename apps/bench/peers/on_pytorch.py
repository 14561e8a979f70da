"""The workloads on PyTorch, eager or compiled: fused Adam, channels-last images and fused attention."""

import sys

import torch
import torch._dynamo  # The first optimizer would import it, which is no memory of the workload.
import torch.nn.functional as F
from torch import nn

import shared
import torch_models as models

memory_at_start = shared.resident_memory("VmRSS:")
peer, folder, workload = sys.argv[1:]
compiled = peer == "torch.compile"


MODELS = {
    "airfoil": lambda: nn.Linear(5, 1),
    "tiny_mlp": lambda: models.mlp(5, 64, 64, 1, activation=nn.Tanh),
    "mlp": lambda: models.mlp(784, 256, 128, 10),
    "wide_mlp": lambda: models.mlp(1024, 2048, 2048, 10),
    "cnn": lambda: models.cnn().to(memory_format=torch.channels_last),
    "gpt": models.Gpt,
    "lstm": lambda: models.SequenceModel(32, 128, 10),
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
        output = model(x)
        return criterion(output.flatten(0, 1) if workload == "gpt" else output, y)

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
