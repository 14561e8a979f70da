// The arithmetic of the models' matrix products and convolutions, counted as the direct method does it.
#pragma once

#include <gradus/apps/bench/models/decoder.hpp>
#include <gradus/apps/bench/models/efficientnet.hpp>
#include <gradus/apps/bench/models/graph_network.hpp>
#include <gradus/apps/bench/models/resnet.hpp>

#include <algorithm>

namespace gradus::bench {

/// The multiply-adds of a forward pass.
struct MultiplyAdds {
  int64_t first_layer = 0, other_layers = 0;

  [[nodiscard]] double forward_flops() const { return 2 * static_cast<double>(first_layer + other_layers); }
  /// Each of a layer's two gradients costs as much as its forward pass; the model's input needs none.
  [[nodiscard]] double training_flops() const {
    return static_cast<double>(4 * first_layer + 6 * other_layers);
  }
};

/// For one square image, whose side is a multiple of 32.
inline MultiplyAdds multiply_adds(const ResNetOptions& size, int64_t side) {
  MultiplyAdds count{side * side / 4 * 3 * 7 * 7 * size.width, 8 * size.width * size.classes};
  int64_t in = size.width;
  for (std::size_t stage = 0; stage < size.blocks.size(); ++stage) {
    const int64_t out = size.width << stage, stage_side = side / 4 >> stage;
    const int64_t shortcut = in == out ? 0 : in;
    count.other_layers +=
        stage_side * stage_side * out * (9 * in + 9 * out * (2 * size.blocks[stage] - 1) + shortcut);
    in = out;
  }
  return count;
}

/// For one square image, whose side is a multiple of 32.
inline MultiplyAdds multiply_adds(const EfficientNetOptions& size, int64_t side) {
  int64_t pixels = side * side / 4, in = size.stem;
  MultiplyAdds count{pixels * 3 * 3 * 3 * size.stem};
  for (const EfficientNetStage& stage : size.stages) {
    for (int64_t i = 0; i < stage.blocks; ++i) {
      const int64_t expanded = in * stage.expansion, squeezed = std::max<int64_t>(1, in / 4);
      if (expanded != in) count.other_layers += pixels * in * expanded;
      if (i == 0) pixels /= stage.stride * stage.stride;
      count.other_layers +=
          expanded * (pixels * (stage.kernel * stage.kernel + stage.channels) + 2 * squeezed);
      in = stage.channels;
    }
  }
  count.other_layers += size.head * (pixels * in + size.classes);
  return count;
}

/// For one token. Causal attention makes two products with half the context.
inline MultiplyAdds multiply_adds(const DecoderOptions& size, int64_t context) {
  return {0, size.width * (size.blocks * (4 * size.width + context + 3 * size.hidden) + size.vocabulary)};
}

/// For one node.
inline MultiplyAdds multiply_adds(const GraphNetworkOptions& size) {
  return {size.features * size.width, size.width * (size.rounds * 2 * size.width + size.classes)};
}

}  // namespace gradus::bench
