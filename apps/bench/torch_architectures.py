"""The real architectures of models/ in PyTorch, with the same parameter names."""

import math

import torch
import torch.nn.functional as F
from torch import nn


class BasicBlock(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = conv_norm(inputs, outputs, 1, stride) if stride != 1 else None

    def forward(self, x):
        out = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        out += x if self.downsample is None else self.downsample(x)
        return out.relu_()


class ResNet(nn.Module):
    def __init__(self, blocks=(3, 4, 6, 3), width=64, classes=1000):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, width, 7, 2, 3, bias=False), nn.BatchNorm2d(width)
        for stage, count in enumerate(blocks):
            outputs = width << stage
            first = BasicBlock(outputs // 2, outputs, 2) if stage > 0 else BasicBlock(outputs, outputs, 1)
            rest = (BasicBlock(outputs, outputs, 1) for _ in range(count - 1))
            self.add_module(f"layer{stage + 1}", nn.Sequential(first, *rest))
        self.fc = nn.Linear(8 * width, classes)

    def forward(self, images):
        x = F.max_pool2d(self.bn1(self.conv1(images)).relu_(), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(F.adaptive_avg_pool2d(x, 1).flatten(1))


def conv_norm(inputs, outputs, kernel, stride=1, groups=1):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


def conv_norm_silu(*arguments):
    return conv_norm(*arguments).append(nn.SiLU(inplace=True))


class SqueezeExcitation(nn.Module):
    def __init__(self, channels, squeezed):
        super().__init__()
        self.fc1, self.fc2 = nn.Conv2d(channels, squeezed, 1), nn.Conv2d(squeezed, channels, 1)

    def forward(self, x):
        return self.fc2(F.silu(self.fc1(F.adaptive_avg_pool2d(x, 1)))).sigmoid() * x


class MBConv(nn.Module):
    def __init__(self, inputs, expansion, kernel, stride, outputs):
        super().__init__()
        expanded = inputs * expansion
        self.is_residual = stride == 1 and inputs == outputs
        self.block = nn.Sequential(
            *([conv_norm_silu(inputs, expanded, 1)] if expansion != 1 else []),
            conv_norm_silu(expanded, expanded, kernel, stride, expanded),
            SqueezeExcitation(expanded, max(1, inputs // 4)),
            conv_norm(expanded, outputs, 1))

    def forward(self, x):
        return self.block(x).add_(x) if self.is_residual else self.block(x)


class EfficientNet(nn.Module):
    # expansion, kernel, stride, channels, blocks
    B0 = ((1, 3, 1, 16, 1), (6, 3, 2, 24, 2), (6, 5, 2, 40, 2), (6, 3, 2, 80, 3), (6, 5, 1, 112, 3), (6, 5, 2, 192, 4),
          (6, 3, 1, 320, 1))

    def __init__(self, stem=32, stages=B0, head=1280, classes=1000):
        super().__init__()
        self.features, inputs = nn.Sequential(conv_norm_silu(3, stem, 3, 2)), stem
        for expansion, kernel, stride, channels, blocks in stages:
            rest = (MBConv(channels, expansion, kernel, 1, channels) for _ in range(blocks - 1))
            self.features.append(nn.Sequential(MBConv(inputs, expansion, kernel, stride, channels), *rest))
            inputs = channels
        self.features.append(conv_norm_silu(inputs, head, 1))
        self.classifier = nn.Linear(head, classes)

    def forward(self, images):
        return self.classifier(F.adaptive_avg_pool2d(self.features(images), 1).flatten(1))


def rotary_positions(length, head_width):
    frequencies = torch.exp(torch.arange(0, head_width, 2) * (-math.log(10_000) / head_width))
    half = torch.arange(length).unsqueeze(1) * frequencies
    angles = torch.cat([half, half], -1)
    return angles.cos(), angles.sin()


def rotate(x, cos, sin):
    half = x.shape[-1] // 2
    return x * cos + torch.cat([-x[..., half:], x[..., :half]], -1) * sin


class DecoderBlock(nn.Module):
    def __init__(self, width, heads, hidden):
        super().__init__()
        self.heads = heads
        self.attention_norm, self.ffn_norm = nn.RMSNorm(width, 1e-5), nn.RMSNorm(width, 1e-5)
        self.q_proj, self.k_proj, self.v_proj, self.o_proj = (nn.Linear(width, width, bias=False) for _ in range(4))
        self.gate_proj, self.up_proj = (nn.Linear(width, hidden, bias=False) for _ in range(2))
        self.down_proj = nn.Linear(hidden, width, bias=False)

    def attend(self, x, positions):
        projections = self.q_proj, self.k_proj, self.v_proj
        q, k, v = (project(x).unflatten(2, (self.heads, -1)).transpose(1, 2) for project in projections)
        y = F.scaled_dot_product_attention(rotate(q, *positions), rotate(k, *positions), v, is_causal=True)
        return self.o_proj(y.transpose(1, 2).flatten(2))

    def feed_forward(self, x):
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))

    def forward(self, x, positions):
        h = x + self.attend(self.attention_norm(x), positions)
        return h + self.feed_forward(self.ffn_norm(h))


class Decoder(nn.Module):
    def __init__(self, vocabulary=8192, width=384, heads=6, hidden=1024, blocks=4):
        super().__init__()
        self.head_width = width // heads
        self.tokens = nn.Embedding(vocabulary, width)
        self.blocks = nn.ModuleList(DecoderBlock(width, heads, hidden) for _ in range(blocks))
        self.norm, self.head = nn.RMSNorm(width, 1e-5), nn.Linear(width, vocabulary, bias=False)

    def forward(self, ids):
        x, positions = self.tokens(ids), rotary_positions(ids.shape[1], self.head_width)
        for block in self.blocks:
            x = block(x, positions)
        return self.head(self.norm(x))


class SageConv(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.neighbors, self.root = nn.Linear(width, width), nn.Linear(width, width, bias=False)

    def forward(self, x, edges, degrees):
        messages = x.index_select(0, edges[0])
        sums = torch.zeros_like(x).scatter_add_(0, edges[1].unsqueeze(1).expand_as(messages), messages)
        return self.neighbors(sums / degrees) + self.root(x)


class GraphNetwork(nn.Module):
    def __init__(self, edges, features=32, width=96, rounds=3, classes=10):
        super().__init__()
        self.register_buffer("edges", edges)
        self.encoder, self.head = nn.Linear(features, width), nn.Linear(width, classes)
        self.rounds = nn.ModuleList(SageConv(width) for _ in range(rounds))

    def forward(self, features):
        counts = torch.zeros(len(features)).scatter_add_(0, self.edges[1], torch.ones(self.edges.shape[1]))
        x, degrees = self.encoder(features), counts.clamp(min=1).unsqueeze(1)
        for conv in self.rounds:
            x = conv(x, self.edges, degrees).relu_()
        return self.head(x)
