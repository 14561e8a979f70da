// GraphSAGE with mean aggregation: message passing by index_select and scatter_add.
#pragma once

#include <gradus/gradus.hpp>

namespace gradus::bench {

/// A linear map of each node, plus another of the mean of the nodes that send to it.
struct SageConv : nn::Layer<SageConv> {
  explicit SageConv(int64_t width) : neighbors(width, width), root(width, width, {.bias = false}) {}

  Tensor forward(const Tensor& x, const Tensor& edges, const Tensor& degrees) const {
    const Tensor messages = index_select(x, 0, edges[0]);
    const Tensor sums =
        scatter_add(zeros_like(x), 0, edges[1].unsqueeze(1).expand(messages.shape()), messages);
    return neighbors(sums / degrees) + root(x);
  }
  void members(nn::Visitor& visit) override {
    visit("neighbors", neighbors);
    visit("root", root);
  }

  nn::Linear neighbors, root;
};

struct GraphNetworkOptions {
  int64_t features = 32, width = 96, rounds = 3, classes = 10;
};

/// The nodes' features [nodes, features] to their logits [nodes, classes], on one graph.
struct GraphNetwork : nn::Layer<GraphNetwork> {
  /// `edge_index` is [2, edges]: the senders, then the receivers.
  explicit GraphNetwork(const Tensor& edge_index, const GraphNetworkOptions& size = {})
      : edges(nn::buffer(edge_index)),
        encoder(size.features, size.width),
        rounds(size.rounds, size.width),
        head(size.width, size.classes) {}

  Tensor forward(const Tensor& features) const {
    const Tensor counts = scatter_add(zeros({features.size(0)}), 0, edges[1], ones({edges.size(1)}));
    const Tensor degrees = clamp(counts, 1).unsqueeze(1);
    Tensor x = encoder(features);
    for (const SageConv& conv : rounds) x = relu(conv(x, edges, degrees));
    return head(x);
  }
  void members(nn::Visitor& visit) override {
    visit("edges", edges);
    visit("encoder", encoder);
    visit("rounds", rounds);
    visit("head", head);
  }

  Tensor edges;
  nn::Linear encoder;
  nn::ModuleList<SageConv> rounds;
  nn::Linear head;
};

}  // namespace gradus::bench
