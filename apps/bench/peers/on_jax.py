"""The workloads on JAX with optax and donated state: one jitted call a step, or lax.scan over many batches."""

import sys
from functools import partial

import jax
import jax.numpy as jnp
import optax
from jax import lax

import shared

jnp.zeros(1).block_until_ready()
memory_at_start = shared.resident_memory("VmRSS:")
peer, folder, workload = sys.argv[1:]


def native_layout(name, values):
    """Matrices as [in, out], kernels as [h, w, in, out], and images with their channels last."""
    if name == "inputs" and workload == "cnn":
        return values.transpose(0, 1, 3, 4, 2)
    if workload == "cnn" and name == "7.weight":
        return values.reshape(10, 64, 49).transpose(2, 1, 0).reshape(3136, 10)
    if "weight" not in name or name in ("tokens.weight", "positions.weight"):
        return values
    return values.transpose(2, 3, 1, 0) if values.ndim == 4 else values.T


def linear(p, prefix, x):
    return x @ p[prefix + "weight"] + p[prefix + "bias"]


def mlp(activation, p, x):
    return linear(p, "4.", activation(linear(p, "2.", activation(linear(p, "0.", x)))))


def cnn(p, x):
    for layer in "0.", "3.":
        x = lax.conv_general_dilated(x, p[layer + "weight"], (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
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
        q, k, v = packed.reshape(n, t, 3, 4, 32).transpose(2, 0, 3, 1, 4)
        weights = jax.nn.softmax(jnp.where(jnp.tri(t, dtype=bool), q @ k.swapaxes(2, 3) / 32**0.5, -1e30))
        x += linear(p, block + "self_attn.out_proj.", (weights @ v).swapaxes(1, 2).reshape(n * t, 128))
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


MODELS = {
    "airfoil": lambda p, x: linear(p, "", x),
    "tiny_mlp": partial(mlp, jnp.tanh),
    "mlp": partial(mlp, jax.nn.relu),
    "wide_mlp": partial(mlp, jax.nn.relu),
    "cnn": cnn,
    "gpt": gpt,
    "lstm": lstm,
}
adam = optax.adam(1e-4)


def loss_of(p, x, y):
    criterion = optax.squared_error if y.dtype == jnp.float32 else optax.softmax_cross_entropy_with_integer_labels
    return criterion(MODELS[workload](p, x), y).mean()


def update(state, grads):
    weights, moments = state
    changes, moments = adam.update(grads, moments)
    return optax.apply_updates(weights, changes), moments


def train(state, batch):
    loss, grads = jax.value_and_grad(loss_of)(state[0], *batch)
    return update(state, grads), loss


def update_only(state, grads):
    state = update(state, grads)
    return state, (state[0][0] * grads[0]).mean()


tensors = {name: jnp.asarray(native_layout(name, values)) for name, values in shared.read_tensors(folder)}
if workload in MODELS:
    stacked = tensors.pop("inputs"), tensors.pop("targets")
    step, state = train, (tensors, adam.init(tensors))
    if peer == "jax-scan":
        repeats = 64 if workload in ("airfoil", "tiny_mlp") else 1  # So that the call's own cost vanishes.
        step, batches = partial(lax.scan, train), [tuple(jnp.concatenate([x] * repeats) for x in stacked)]
    else:
        batches = list(zip(*stacked))
    del stacked
elif peer == "jax-scan":  # There are no batches to scan over.
    shared.unsupported()
elif workload == "adam_10m":
    weights, grads = ([tensors[f"{kind}.{i}"] for i in range(100)] for kind in ("weight", "grad"))
    step, state, batches = update_only, (weights, adam.init(weights)), [grads]
else:
    step, state, batches = lambda _, ab: (c := ab[0] @ ab[1], c[0, 0]), None, [(tensors["a"], tensors["b"])]
step = jax.jit(step, donate_argnums=0)

losses = []
while len(losses) <= shared.BATCH_COUNT:
    state, loss = step(state, batches[len(losses) % len(batches)])
    losses += loss.ravel().tolist()
steps_a_call = loss.size


def run(count):
    global state
    calls = -(-count // steps_a_call)
    for i in range(calls):
        state, _ = step(state, batches[i % len(batches)])
    jax.block_until_ready(state)
    return calls * steps_a_call


shared.serve((losses[0], losses[shared.BATCH_COUNT]), run, memory_at_start)
