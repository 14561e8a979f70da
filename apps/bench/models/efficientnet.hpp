// EfficientNet-B0, laid out as torchvision's, but without dropout and stochastic depth: losses must agree.
#pragma once

#include <gradus/gradus.hpp>

#include <algorithm>
#include <array>

namespace gradus::bench {

inline nn::Sequential conv_norm(int64_t in, int64_t out, int64_t kernel, int64_t stride = 1,
                                int64_t groups = 1) {
  return nn::Sequential(
      nn::Conv2d(in, out, kernel, {.stride = stride, .padding = kernel / 2, .groups = groups, .bias = false}),
      nn::BatchNorm2d(out));
}

inline nn::Sequential conv_norm_silu(int64_t in, int64_t out, int64_t kernel, int64_t stride = 1,
                                     int64_t groups = 1) {
  nn::Sequential layers = conv_norm(in, out, kernel, stride, groups);
  layers.push_back(nn::SiLU());
  return layers;
}

struct SqueezeExcitation : nn::Layer<SqueezeExcitation> {
  SqueezeExcitation(int64_t channels, int64_t squeezed)
      : fc1(channels, squeezed, 1), fc2(squeezed, channels, 1) {}

  Tensor forward(const Tensor& x) const { return sigmoid(fc2(silu(fc1(adaptive_avg_pool2d(x, 1))))) * x; }
  void members(nn::Visitor& visit) override {
    visit("fc1", fc1);
    visit("fc2", fc2);
  }

  nn::Conv2d fc1, fc2;
};

/// `blocks` blocks with `channels` outputs, of which only the first has the stride.
struct EfficientNetStage {
  int64_t expansion, kernel, stride, channels, blocks;
};

/// The inverted residual block: expand, filter each channel, squeeze and excite, project.
struct MBConv : nn::Layer<MBConv> {
  MBConv(int64_t in, const EfficientNetStage& stage, int64_t stride)
      : is_residual(stride == 1 && in == stage.channels) {
    const int64_t expanded = in * stage.expansion;
    if (expanded != in) block.push_back(conv_norm_silu(in, expanded, 1));
    block.push_back(conv_norm_silu(expanded, expanded, stage.kernel, stride, expanded));
    block.push_back(SqueezeExcitation(expanded, std::max<int64_t>(1, in / 4)));
    block.push_back(conv_norm(expanded, stage.channels, 1));
  }

  Tensor forward(const Tensor& x) const { return is_residual ? block(x) + x : block(x); }
  void members(nn::Visitor& visit) override { visit("block", block); }

  nn::Sequential block;
  bool is_residual;
};

struct EfficientNetOptions {
  int64_t stem = 32;
  std::array<EfficientNetStage, 7> stages{{{1, 3, 1, 16, 1},
                                           {6, 3, 2, 24, 2},
                                           {6, 5, 2, 40, 2},
                                           {6, 3, 2, 80, 3},
                                           {6, 5, 1, 112, 3},
                                           {6, 5, 2, 192, 4},
                                           {6, 3, 1, 320, 1}}};
  int64_t head = 1280, classes = 1000;
};

/// Images [N, 3, H, W] to logits [N, classes].
struct EfficientNet : nn::Layer<EfficientNet> {
  explicit EfficientNet(const EfficientNetOptions& size = {}) : classifier(size.head, size.classes) {
    features.push_back(conv_norm_silu(3, size.stem, 3, 2));
    int64_t in = size.stem;
    for (const EfficientNetStage& stage : size.stages) {
      nn::Sequential& blocks = features.push_back(nn::Sequential());
      for (int64_t i = 0; i < stage.blocks; ++i) {
        blocks.push_back(MBConv(in, stage, i == 0 ? stage.stride : 1));
        in = stage.channels;
      }
    }
    features.push_back(conv_norm_silu(in, size.head, 1));
    for (const Tensor& weight : parameters()) {
      if (weight.dim() == 4) nn::init::kaiming_normal_(weight, {.mode = nn::init::FanMode::fan_out});
    }
  }

  Tensor forward(const Tensor& images) const {
    return classifier(adaptive_avg_pool2d(features(images), 1).flatten(1));
  }
  void members(nn::Visitor& visit) override {
    visit("features", features);
    visit("classifier", classifier);
  }

  nn::Sequential features;
  nn::Linear classifier;
};

}  // namespace gradus::bench
