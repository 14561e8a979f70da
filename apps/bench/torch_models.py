"""The models of apps/support/models.hpp in PyTorch, with the same parameter names, and Muon."""

import torch
from torch import nn


def mlp(*widths, activation=nn.ReLU):
    layers = [layer for pair in zip(widths, widths[1:]) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def cnn():
    stage = lambda inputs, outputs: (nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2))
    return nn.Sequential(*stage(1, 32), *stage(32, 64), nn.Flatten(), nn.Linear(64 * 7 * 7, 10))


class SequenceModel(nn.Module):
    def __init__(self, inputs, hidden, outputs):
        super().__init__()
        self.lstm, self.head = nn.LSTM(inputs, hidden, batch_first=True), nn.Linear(hidden, outputs)

    def forward(self, x):
        return self.head(self.lstm(x)[0][:, -1])


class Gpt(nn.Module):
    def __init__(self, vocabulary=65, context=64, width=128, heads=4, blocks=4):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 4 * width, 0, "gelu", batch_first=True, norm_first=True)
            for _ in range(blocks))
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, vocabulary)
        nn.init.normal_(self.tokens.weight, 0, 0.02)
        nn.init.normal_(self.positions.weight, 0, 0.02)

    def forward(self, ids):
        x = self.tokens(ids) + self.positions(torch.arange(ids.shape[-1]))
        for block in self.blocks:
            x = x + causal_attention(block.self_attn, block.norm1(x))
            x = x + block.linear2(nn.functional.gelu(block.linear1(block.norm2(x))))
        return self.head(self.norm(x))


def causal_attention(layer, x):
    """The fused kernel on the layer's weights, which is faster than calling the layer."""
    packed = nn.functional.linear(x, layer.in_proj_weight, layer.in_proj_bias)
    q, k, v = packed.unflatten(2, (3, layer.num_heads, -1)).permute(2, 0, 3, 1, 4)
    return layer.out_proj(nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))


class Muon(torch.optim.Optimizer):
    """torch.optim.Muon in float32, as gradus has it; that one rounds to bfloat16."""

    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self):
        for p in self.param_groups[0]["params"]:
            if not self.state[p]:
                self.state[p]["momentum"] = torch.zeros_like(p)
            x = p.grad.lerp(self.state[p]["momentum"].lerp_(p.grad, 0.05), 0.95)
            tall = p.shape[0] > p.shape[1]
            x = (x.T if tall else x) / x.norm().clamp(min=1e-7)
            for _ in range(5):
                gram = x @ x.T
                x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
            p.add_(x.T if tall else x, alpha=-self.param_groups[0]["lr"] * max(1, p.shape[0] / p.shape[1]) ** 0.5)
