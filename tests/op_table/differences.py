"""The calls on which gradus departs from PyTorch on purpose. Random programs leave them out, and count them."""

from dataclasses import dataclass

import torch

CONVOLUTIONS = {"conv1d", "conv2d", "conv_transpose2d"}
POOLS = {f"{kind}_pool{axes}d" for kind in ("max", "avg", "adaptive_avg") for axes in (1, 2)}
RECURRENT = {"lstm", "gru"}
LINALG = {"solve", "lstsq", "eigh"}
CLASS_LOSSES = {"nll_loss", "cross_entropy", "soft_cross_entropy"}
# These skip, or multiply, the zeros of their padding, masks or unused outputs. PyTorch's own back ends differ in that.
HAVE_IMPLICIT_ZEROS = CONVOLUTIONS | RECURRENT | {"attention"}


@dataclass
class Call:
    name: str
    arguments: list
    refused: bool  # by PyTorch

    @property
    def tensors(self):
        return [a for a in self.arguments if torch.is_tensor(a)]

    def any(self, test):
        return any(map(test, self.tensors))

    def is_finite(self):
        return not self.any(lambda t: not t.isfinite().all())

    def is_empty(self):
        return self.any(lambda t: t.numel() == 0)


def has_ties(x):
    return x.nan_to_num(1e30).unique().numel() < x.numel()


def crops_too_much(x, amounts):
    return any(amount < -x.shape[-1 - i // 2] for i, amount in enumerate(amounts))


def has_loose_weights(c):
    """PyTorch checks only how many elements these have, or lets them broadcast."""
    if c.name in RECURRENT:
        x, w_ih, w_hh, *biases = c.arguments[:5]
        if x.dim() != 3 or w_hh.dim() != 2:
            return True
        rows = (4 if c.name == "lstm" else 3) * w_hh.shape[-1]
        shapes = [(rows, x.shape[-1]), (rows, w_hh.shape[-1]), (rows,), (rows,), *[(x.shape[1], w_hh.shape[-1])] * 2]
        return any(t is not None and t.shape != shape for t, shape in zip([w_ih, w_hh, *biases, *c.arguments[7:]], shapes))
    if c.name == "linear":
        _, w, b, _ = c.arguments
        return w.dim() != 2 or b is not None and b.shape != w.shape[:1]
    if c.name in CLASS_LOSSES:
        x, weight = c.arguments[0], c.arguments[3]
        return weight is not None and weight.shape != (x.shape[min(x.dim() - 1, 1)],)
    return c.name == "batch_norm" and any(t.dim() != 1 for t in c.tensors[1:])


def upsets_pytorch(c):
    """It would crash, or its LAPACK would print complaints. Each of these is also listed below."""
    if c.name in LINALG:
        return not c.is_finite() or c.name == "lstsq" and c.is_empty()
    return c.name in RECURRENT and has_loose_weights(c)


DIFFERENCES = {
    # gradus refuses more.
    "f32 and f64 don't mix": lambda c: len({t.dtype for t in c.tensors if t.is_floating_point()}) > 1,
    "a loss never broadcasts": lambda c: not c.refused and c.name in ("mse_loss", "l1_loss", "huber_loss")
    and c.arguments[0].shape != c.arguments[1].shape,
    "weights, biases and states must have their exact shapes": lambda c: not c.refused and has_loose_weights(c),
    "a class loss needs a class, a convolution a filter, and an average something to average": lambda c: not c.refused
    and c.name in CLASS_LOSSES | CONVOLUTIONS | POOLS and c.is_empty()
    and any(0 in t.shape[int(i == 0 and t.dim() > 1):] for i, t in enumerate(c.tensors)),
    "lstsq takes empty matrices": lambda c: c.name == "lstsq" and c.is_empty(),
    "linalg takes one finite matrix": lambda c: c.name in LINALG and (not c.is_finite() or c.any(lambda t: t.dim() > 2)),
    "pad crops no more than there is": lambda c: not c.refused and c.name.startswith("pad") and crops_too_much(*c.arguments[:2]),
    "norm needs a positive p": lambda c: c.name == "norm" and c.arguments[1] <= 0,
    "an empty index must fit too": lambda c: not c.refused and c.name in ("gather", "scatter_add") and c.arguments[2].numel() == 0
    and (c.arguments[2].dim() != c.arguments[0].dim() or any(i > n for i, n in zip(c.arguments[2].shape, c.tensors[-1 if c.name == "scatter_add" else 0].shape))),
    "one sample's class has shape []": lambda c: c.name in CLASS_LOSSES and c.tensors[0].dim() == 1 and c.tensors[1].shape == (1,)
    and not c.tensors[1].is_floating_point(),
    "an empty attention's mask must fit too": lambda c: c.name == "attention" and not c.refused and c.is_empty() and c.arguments[3] is not None,
    # gradus refuses less.
    "attention may be causal and have a mask": lambda c: c.name == "attention" and c.arguments[3] is not None and c.arguments[4],
    "a pooling stride of 0 means the kernel's size": lambda c: c.name in POOLS and "adaptive" not in c.name and 0 in c.arguments[2],
    "booleans count as 0 and 1": lambda c: c.refused and c.any(lambda t: t.dtype == torch.bool)
    and c.name in ("abs", "floor", "ceil", "round", "relu", "argmax", "argmin", "sub", "clamp"),
    "mean promotes integers": lambda c: c.refused and c.name == "mean" and not c.tensors[0].is_floating_point(),
    "reflect and replicate pad any dimension, and may leave nothing": lambda c: c.refused and c.name.startswith("pad_")
    and (c.is_empty() or min(c.arguments[1]) < 0 or not 0 < c.tensors[0].dim() - len(c.arguments[1]) // 2 < 3),
    "layers take empty tensors": lambda c: c.refused and c.is_empty() and c.name in POOLS | RECURRENT | LINALG | {"batch_norm"},
    # Other results.
    "topk takes the first of tied elements": lambda c: c.name == "topk" and c.tensors[0].requires_grad and has_ties(c.tensors[0]),
    "amax and amin give a NaN's gradient to the NaN alone, as max and min do": lambda c: c.name in ("amax", "amin")
    and c.tensors[0].requires_grad and c.tensors[0].isnan().any(),
    "the gradient of elu at NaN (PyTorch's depends on the element's place)": lambda c: c.name == "elu"
    and c.tensors[0].requires_grad and c.tensors[0].isnan().any(),
    "class weights that are not finite, or a mean over a weight of 0": lambda c: c.name in ("nll_loss", "cross_entropy")
    and c.arguments[3] is not None and not c.arguments[3].log().isfinite().all(),
    "a variance with a correction above its count has a NaN gradient": lambda c: c.name in ("var", "stddev") and c.arguments[2] > 1,
    "batch_norm with an infinite weight": lambda c: c.name == "batch_norm" and c.arguments[3] is not None and c.arguments[3].isinf().any(),
    "an infinite logit has a binary cross-entropy of 0 or infinity, not NaN": lambda c: c.name == "bce_with_logits"
    and not c.is_finite(),
    "a line of log_softmax that is NaN passes on a gradient that sums to 0": lambda c: not c.refused
    and c.name in ("log_softmax", "cross_entropy", "soft_cross_entropy") and c.tensors[0].requires_grad
    and not c.tensors[0].isfinite().all(),
    "gelu(inf) is inf": lambda c: c.name == "gelu" and c.tensors[0].isposinf().any(),
    "how far an infinity or a NaN spreads in convolution, attention and recurrence": lambda c: c.name in HAVE_IMPLICIT_ZEROS and not c.is_finite(),
}


def deliberate_difference(call):
    return next((reason for reason, applies in DIFFERENCES.items() if applies(call)), None)
