"""The workloads on JAX with optax and donated state: one jitted call a step, or lax.scan over many batches."""

import sys
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax

import shared

jnp.zeros(1).block_until_ready()
memory_at_start = shared.resident_memory("VmRSS:")
peer, folder, workload = sys.argv[1:]


def native_layout(name, values):
    """Matrices as [in, out], kernels as [h, w, in, out], and images with their channels last."""
    if name == "inputs" and values.ndim == 5:
        return values.transpose(0, 1, 3, 4, 2)
    if workload == "cnn" and name == "7.weight":
        return values.reshape(10, 64, 49).transpose(2, 1, 0).reshape(3136, 10)
    if "weight" not in name or name in ("tokens.weight", "positions.weight"):
        return values
    return values.transpose(2, 3, 1, 0) if values.ndim == 4 else values.T


def linear(p, prefix, x):
    y = x @ p[prefix + "weight"]
    return y + p[prefix + "bias"] if prefix + "bias" in p else y


def conv(weight, x, stride=1):
    padding = [(len(weight) // 2,) * 2] * 2
    return lax.conv_general_dilated(x, weight, (stride, stride), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))


def causal_attention(q, k, v):
    """From [n, heads, t, d] to [n * t, heads * d]."""
    n, _, t, d = q.shape
    weights = jax.nn.softmax(jnp.where(jnp.tri(t, dtype=bool), q @ k.swapaxes(2, 3) / d**0.5, -1e30))
    return (weights @ v).swapaxes(1, 2).reshape(n * t, -1)


def mlp(activation, p, x):
    return linear(p, "4.", activation(linear(p, "2.", activation(linear(p, "0.", x)))))


def cnn(p, x):
    for layer in "0.", "3.":
        x = conv(p[layer + "weight"], x)
        n, h, w, c = x.shape
        x = jax.nn.relu(x + p[layer + "bias"]).reshape(n, h // 2, 2, w // 2, 2, c).max((2, 4))
    return linear(p, "7.", x.reshape(len(x), -1))


def layer_norm(p, prefix, x):
    return jax.nn.standardize(x, epsilon=1e-5) * p[prefix + "weight"] + p[prefix + "bias"]


def gpt(p, ids):
    n, t = ids.shape
    x = (p["tokens.weight"][ids] + p["positions.weight"]).reshape(n * t, 128)
    for block in (f"blocks.{i}." for i in range(4)):
        packed = linear(p, block + "self_attn.in_proj_", layer_norm(p, block + "norm1.", x))
        heads = causal_attention(*packed.reshape(n, t, 3, 4, 32).transpose(2, 0, 3, 1, 4))
        x += linear(p, block + "self_attn.out_proj.", heads)
        hidden = jax.nn.gelu(linear(p, block + "linear1.", layer_norm(p, block + "norm2.", x)), approximate=False)
        x += linear(p, block + "linear2.", hidden)
    return linear(p, "head.", layer_norm(p, "norm.", x)).reshape(n, t, -1)


def lstm(p, x):
    def cell(state, gates):
        h, c = state
        i, f, g, o = jnp.split(gates + h @ p["lstm.weight_hh_l0"], 4, 1)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        return (jax.nn.sigmoid(o) * jnp.tanh(c), c), None

    gates = x.swapaxes(0, 1) @ p["lstm.weight_ih_l0"] + (p["lstm.bias_ih_l0"] + p["lstm.bias_hh_l0"])
    start = jnp.zeros((len(x), 128))
    (h, _), _ = lax.scan(cell, (start, start), gates)
    return linear(p, "head.", h)


def resnet(p, x):
    """It keeps no running statistics, which a training step never reads."""

    def conv_norm(conv_name, norm_name, x, stride=1):
        x = jax.nn.standardize(conv(p[conv_name + ".weight"], x, stride), (0, 1, 2), epsilon=1e-5)
        return x * p[norm_name + ".weight"] + p[norm_name + ".bias"]

    x = jax.nn.relu(conv_norm("conv1", "bn1", x, 2))
    x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), ((0, 0), (1, 1), (1, 1), (0, 0)))
    for block in (f"layer{stage}.{i}." for stage, count in enumerate((3, 4, 6, 3), 1) for i in range(count)):
        halves = block + "downsample.0.weight" in p
        out = jax.nn.relu(conv_norm(block + "conv1", block + "bn1", x, 2 if halves else 1))
        shortcut = conv_norm(block + "downsample.0", block + "downsample.1", x, 2) if halves else x
        x = jax.nn.relu(conv_norm(block + "conv2", block + "bn2", out) + shortcut)
    return linear(p, "fc.", x.mean((1, 2)))


def rms_norm(p, prefix, x):
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * p[prefix + "weight"]


def decoder(p, ids):
    n, t = ids.shape
    angles = jnp.tile(jnp.arange(t)[:, None] * 10_000.0 ** (-jnp.arange(32) / 32), 2)

    def rotate(x):
        return x * jnp.cos(angles) + jnp.concatenate([-x[..., 32:], x[..., :32]], -1) * jnp.sin(angles)

    x = p["tokens.weight"][ids.ravel()]
    for block in (f"blocks.{i}." for i in range(4)):
        h = rms_norm(p, block + "attention_norm.", x)
        q, k, v = (linear(p, f"{block}{name}_proj.", h).reshape(n, t, 6, 64).swapaxes(1, 2) for name in "qkv")
        x += linear(p, block + "o_proj.", causal_attention(rotate(q), rotate(k), v))
        h = rms_norm(p, block + "ffn_norm.", x)
        gate, up = linear(p, block + "gate_proj.", h), linear(p, block + "up_proj.", h)
        x += linear(p, block + "down_proj.", jax.nn.silu(gate) * up)
    return linear(p, "head.", rms_norm(p, "norm.", x)).reshape(n, t, -1)


def graph(p, x, edges):
    senders, receivers = edges
    degrees = jnp.maximum(jax.ops.segment_sum(jnp.ones(len(receivers)), receivers, len(x)), 1)[:, None]
    x = linear(p, "encoder.", x)
    for layer in (f"rounds.{i}." for i in range(3)):
        means = jax.ops.segment_sum(x[senders], receivers, len(x)) / degrees
        x = jax.nn.relu(linear(p, layer + "neighbors.", means) + linear(p, layer + "root.", x))
    return linear(p, "head.", x)


ARCHITECTURES = {"resnet": resnet, "decoder": decoder, "graph": graph}
MODELS = ARCHITECTURES | {
    "airfoil": lambda p, x: linear(p, "", x),
    "tiny_mlp": partial(mlp, jnp.tanh),
    "mlp": partial(mlp, jax.nn.relu),
    "wide_mlp": partial(mlp, jax.nn.relu),
    "cnn": cnn,
    "gpt": gpt,
    "lstm": lstm,
}
adam = optax.adamw(1e-4, weight_decay=0.01) if workload in ARCHITECTURES else optax.adam(1e-4)


def loss_of(p, x, y, *edges):
    criterion = optax.squared_error if y.dtype == jnp.float32 else optax.softmax_cross_entropy_with_integer_labels
    return criterion(MODELS[workload](p, x, *edges), y).mean()


def update(state, grads):
    weights, moments = state
    changes, moments = adam.update(grads, moments, weights)
    return optax.apply_updates(weights, changes), moments


def train(state, batch):
    loss, grads = jax.value_and_grad(loss_of)(state[0], *batch)
    return update(state, grads), loss


def update_only(state, grads):
    state = update(state, grads)
    return state, (state[0][0] * grads[0]).mean()


def stacked(batches):
    return jax.tree.map(lambda *parts: np.stack(parts), *batches)


tensors = {
    name: jax.device_put(native_layout(name, values))
    for name, values in shared.read_tensors(folder)
    if not name.endswith(("running_mean", "running_var", "num_batches_tracked"))
}
if workload in MODELS:
    edges = [tensors.pop("edges")] if workload == "graph" else []
    batches = [(x, y, *edges) for x, y in zip(tensors.pop("inputs"), tensors.pop("targets"))]
    step, state = train, (tensors, adam.init(tensors))
elif workload == "adam_10m":
    weights, grads = ([tensors[f"{kind}.{i}"] for i in range(100)] for kind in ("weight", "grad"))
    step, state, batches = update_only, (weights, adam.init(weights)), [grads]
else:
    step, state, batches = lambda _, ab: (c := ab[0] @ ab[1], c[0, 0]), None, [(tensors["a"], tensors["b"])]

scans = peer == "jax-scan"
step = jax.jit(partial(lax.scan, step) if scans else step, donate_argnums=0)
if scans:
    repeats = 64 if workload in ("airfoil", "tiny_mlp") else 1  # So that the call's own cost vanishes.
    arguments, steps_a_call = [jax.device_put(stacked(batches * repeats))], repeats * len(batches)
    step.lower(state, arguments[0]).compile()  # Not during the first timing.
else:
    arguments, steps_a_call = batches, 1


def losses_on(numbers):
    global state
    chosen, losses = [batches[number % len(batches)] for number in numbers], []
    for argument in [stacked(chosen)] if scans else chosen:
        state, loss = step(state, argument)
        losses += loss.ravel().tolist()
    return losses


def run(count):
    global state
    calls = -(-count // steps_a_call)
    for i in range(calls):
        state, _ = step(state, arguments[i % len(arguments)])
    jax.block_until_ready(state)
    return calls * steps_a_call


shared.serve(losses_on, run, memory_at_start)
