"""The workloads on PyTorch: fused Adam, channels-last images and fused attention; eager, compiled or under autocast."""

import sys
from functools import partial

import torch
import torch._dynamo  # The first optimizer would import it, which is no memory of the workload.
import torch.nn.functional as F
from torch import nn

import shared
import torch_architectures as architectures
import torch_models as models

memory_at_start = shared.resident_memory("VmRSS:")
peer, folder, workload = sys.argv[1:]
compiled, autocast = "compiled" in peer, "autocast" in peer

ARCHITECTURES = {
    "resnet": architectures.ResNet,
    "mobile": architectures.EfficientNet,
    "decoder": architectures.Decoder,
    "graph": lambda: architectures.GraphNetwork(torch.empty(2, 200_000, dtype=torch.int64)),
}
MODELS = ARCHITECTURES | {
    "airfoil": partial(nn.Linear, 5, 1),
    "tiny_mlp": partial(models.mlp, 5, 64, 64, 1, activation=nn.Tanh),
    "mlp": partial(models.mlp, 784, 256, 128, 10),
    "wide_mlp": partial(models.mlp, 1024, 2048, 2048, 10),
    "cnn": models.cnn,
    "gpt": models.Gpt,
    "lstm": partial(models.SequenceModel, 32, 128, 10),
}


def load(name, tensors):
    """The model, its inputs and its targets. No tensor is held twice, which would count as PyTorch's memory."""
    inputs, targets = tensors.pop("inputs"), tensors.pop("targets")
    with torch.device("meta"):
        model = MODELS[name]()
    model.load_state_dict(tensors, assign=True)
    tensors.clear()
    if inputs.dim() == 5:
        model.to(memory_format=torch.channels_last)
        inputs = [batch.to(memory_format=torch.channels_last) for batch in inputs]
    return model, list(inputs), list(targets if targets.is_floating_point() else targets.flatten(1))


def training(tensors):
    model, inputs, targets = load(workload, tensors)
    criterion = F.mse_loss if targets[0].is_floating_point() else F.cross_entropy
    optimizer_type = torch.optim.AdamW if workload in ARCHITECTURES else torch.optim.Adam
    optimizer = optimizer_type(model.parameters(), lr=1e-4, fused=True)

    def loss_of(x, y):
        output = model(x)
        return criterion(output.flatten(0, 1) if output.dim() == 3 else output, y)

    if autocast:
        loss_of = torch.autocast("cpu", torch.bfloat16)(loss_of)
    if compiled:
        loss_of = torch.compile(loss_of)

    def step(batch):
        optimizer.zero_grad()
        loss = loss_of(inputs[batch], targets[batch])
        loss.backward()
        optimizer.step()
        return loss

    return step, torch.Tensor.item


def inference(tensors):
    model, inputs, targets = load(workload.removesuffix("_eval"), tensors)
    model.eval()
    step = torch.inference_mode()(lambda batch: model(inputs[batch]))
    return step, lambda logits: F.cross_entropy(logits, targets[0]).item()


def update_only(tensors):
    weights = [tensors[f"weight.{i}"].requires_grad_() for i in range(100)]
    for i, weight in enumerate(weights):
        weight.grad = tensors[f"grad.{i}"]
    adam = torch.optim.Adam(weights, lr=1e-4, fused=True)
    return lambda batch: adam.step(), lambda _: (weights[0] * weights[0].grad).mean().item()


def product(tensors):
    return lambda batch: tensors["a"] @ tensors["b"], lambda c: c[0, 0].item()


if workload in MODELS:
    make = training
elif workload.endswith("_eval"):
    make = inference
else:
    make = update_only if workload == "adam_10m" else product
step, read = make({name: torch.from_numpy(values) for name, values in shared.read_tensors(folder)})


def run(count):
    for i in range(count):
        step(i % shared.BATCH_COUNT)
    return count


shared.serve(lambda batches: [read(step(batch)) for batch in batches], run, memory_at_start)
