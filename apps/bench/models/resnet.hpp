// ResNet-34, with the structure and the parameter names of torchvision's.
#pragma once

#include <gradus/gradus.hpp>

#include <array>
#include <optional>

namespace gradus::bench {

struct BasicBlock : nn::Layer<BasicBlock> {
  BasicBlock(int64_t in, int64_t out, int64_t stride)
      : conv1(in, out, 3, {.stride = stride, .padding = 1, .bias = false}),
        conv2(out, out, 3, {.padding = 1, .bias = false}),
        bn1(out),
        bn2(out) {
    if (stride != 1) {
      downsample.emplace(nn::Conv2d(in, out, 1, {.stride = stride, .bias = false}), nn::BatchNorm2d(out));
    }
  }

  Tensor forward(const Tensor& x) {
    Tensor out = relu(bn1(conv1(x)));
    out = bn2(conv2(out));
    return relu(out + (downsample ? (*downsample)(x) : x));
  }
  void members(nn::Visitor& visit) override {
    visit("conv1", conv1);
    visit("bn1", bn1);
    visit("conv2", conv2);
    visit("bn2", bn2);
    visit("downsample", downsample);
  }

  nn::Conv2d conv1, conv2;
  nn::BatchNorm2d bn1, bn2;
  std::optional<nn::Sequential> downsample;
};

struct ResNetOptions {
  std::array<int64_t, 4> blocks{3, 4, 6, 3};
  int64_t width = 64, classes = 1000;
};

/// Images [N, 3, H, W] to logits [N, classes].
struct ResNet : nn::Layer<ResNet> {
  explicit ResNet(const ResNetOptions& size = {})
      : conv1(3, size.width, 7, {.stride = 2, .padding = 3, .bias = false}),
        bn1(size.width),
        fc(8 * size.width, size.classes) {
    int64_t in = size.width;
    for (std::size_t stage = 0; stage < layers.size(); ++stage) {
      const int64_t out = size.width << stage;
      for (int64_t i = 0; i < size.blocks[stage]; ++i) {
        layers[stage].push_back(BasicBlock(in, out, in == out ? 1 : 2));
        in = out;
      }
    }
    for (const Tensor& weight : parameters()) {
      if (weight.dim() == 4) nn::init::kaiming_normal_(weight, {.mode = nn::init::FanMode::fan_out});
    }
  }

  Tensor forward(const Tensor& images) {
    Tensor x = maxpool(relu(bn1(conv1(images))));
    for (nn::Sequential& layer : layers) x = layer(x);
    return fc(avgpool(x).flatten(1));
  }
  void members(nn::Visitor& visit) override {
    visit("conv1", conv1);
    visit("bn1", bn1);
    visit("maxpool", maxpool);
    visit("layer1", layers[0]);
    visit("layer2", layers[1]);
    visit("layer3", layers[2]);
    visit("layer4", layers[3]);
    visit("avgpool", avgpool);
    visit("fc", fc);
  }

  nn::Conv2d conv1;
  nn::BatchNorm2d bn1;
  nn::MaxPool2d maxpool{3, {.stride = 2, .padding = 1}};
  std::array<nn::Sequential, 4> layers;
  nn::AdaptiveAvgPool2d avgpool{1};
  nn::Linear fc;
};

}  // namespace gradus::bench
