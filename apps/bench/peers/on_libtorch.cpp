// The small models on LibTorch. Its own optimizers are unfused, so this calls the fused Adam kernel.

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>

#include "shared.hpp"

namespace {

using at::Tensor;
using namespace gradus::bench;

std::map<std::string, Tensor> tensors;

Tensor linear(const std::string& prefix, const Tensor& x) {
  return at::linear(x, tensors.at(prefix + "weight"), tensors.at(prefix + "bias"));
}

Tensor layer_norm(const std::string& prefix, const Tensor& x) {
  return at::layer_norm(x, {128}, tensors.at(prefix + "weight"), tensors.at(prefix + "bias"));
}

Tensor cnn(Tensor x) {
  for (const std::string layer : {"0.", "3."}) {
    x = at::max_pool2d(at::conv2d(x, tensors.at(layer + "weight"), tensors.at(layer + "bias"), 1, 1).relu_(),
                       2);
  }
  return linear("7.", x.flatten(1));
}

Tensor gpt(const Tensor& ids) {
  Tensor x = at::embedding(tensors.at("tokens.weight"), ids) + tensors.at("positions.weight");
  for (const std::string block : {"blocks.0.", "blocks.1.", "blocks.2.", "blocks.3."}) {
    auto qkv = linear(block + "self_attn.in_proj_", layer_norm(block + "norm1.", x)).split(128, 2);
    for (Tensor& part : qkv) part = part.unflatten(2, {4, 32}).transpose(1, 2);
    const Tensor heads = at::scaled_dot_product_attention(qkv[0], qkv[1], qkv[2], {}, 0, true);
    x = x + linear(block + "self_attn.out_proj.", heads.transpose(1, 2).flatten(2));
    x = x + linear(block + "linear2.", at::gelu(linear(block + "linear1.", layer_norm(block + "norm2.", x))));
  }
  return linear("head.", layer_norm("norm.", x)).flatten(0, 1);
}

Tensor lstm(const Tensor& x) {
  const Tensor start = at::zeros({1, x.size(0), 128});
  const std::vector weights{tensors.at("lstm.weight_ih_l0"), tensors.at("lstm.weight_hh_l0"),
                            tensors.at("lstm.bias_ih_l0"), tensors.at("lstm.bias_hh_l0")};
  return linear(
      "head.",
      std::get<0>(at::lstm(x, {start, start}, weights, true, 1, 0, true, false, true)).select(1, -1));
}

Tensor forward(const std::string& workload, const Tensor& x) {
  if (workload == "airfoil") return linear("", x);
  if (workload == "tiny_mlp") return linear("4.", linear("2.", linear("0.", x).tanh_()).tanh_());
  if (workload == "cnn") return cnn(x);
  if (workload == "gpt") return gpt(x);
  if (workload == "lstm") return lstm(x);
  return linear("4.", linear("2.", linear("0.", x).relu_()).relu_());
}

class FusedAdam {
 public:
  void add(const Tensor& weight) {
    weights_.push_back(weight);
    means_.push_back(at::zeros_like(weight));
    squares_.push_back(at::zeros_like(weight));
    steps_.push_back(step_);
    weight.requires_grad_();
  }
  void zero_grad() {
    for (Tensor& weight : weights_) weight.mutable_grad().reset();
  }
  void step() {
    const c10::NoGradGuard guard;
    std::vector<Tensor> grads;
    for (const Tensor& weight : weights_) grads.push_back(weight.grad());
    ++*step_.data_ptr<float>();
    at::_fused_adam_(weights_, grads, means_, squares_, {}, steps_, 1e-4, 0.9, 0.999, 0, 1e-8, false, false);
  }

 private:
  std::vector<Tensor> weights_, means_, squares_, steps_;
  Tensor step_ = at::zeros({});
};

void train(const std::string& workload) {
  std::vector<Tensor> inputs = tensors.extract("inputs").mapped().unbind(),
                      targets = tensors.extract("targets").mapped().unbind();
  const auto prefer_channels_last = [](Tensor& x) {
    if (x.dim() == 4) x = x.to(x.options(), false, true, at::MemoryFormat::ChannelsLast);
  };
  std::ranges::for_each(inputs, prefer_channels_last);
  FusedAdam adam;
  for (auto& [name, weight] : tensors) {
    prefer_channels_last(weight);
    adam.add(weight);
  }
  const auto step = [&](int64_t batch) {
    adam.zero_grad();
    const Tensor output = forward(workload, inputs[batch]), &target = targets[batch];
    Tensor loss = target.is_floating_point() ? at::mse_loss(output, target)
                                             : at::cross_entropy_loss(output, target.flatten());
    loss.backward();
    adam.step();
    return loss;
  };
  serve_as_peer(step, [](const Tensor& loss) { return loss.item<double>(); });
}

void update_only() {
  FusedAdam adam;
  for (int i = 0; i < 100; ++i) {
    const Tensor& weight = tensors.at("weight." + std::to_string(i));
    adam.add(weight);
    weight.mutable_grad() = tensors.at("grad." + std::to_string(i));
  }
  const auto step = [&](int64_t /*batch*/) {
    adam.step();
    return tensors.at("weight.0");
  };
  serve_as_peer(step, [](const Tensor& weight) { return (weight * weight.grad()).mean().item<double>(); });
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::string workload = argv[2];
  for (const auto& [name, shared] : shared_tensors(argv[1])) {
    tensors[name] = at::empty(shared.shape, shared.is_real ? at::kFloat : at::kLong);
    shared.read_into(tensors[name].data_ptr());
  }
  if (workload == "adam_10m") {
    update_only();
  } else {
    train(workload);
  }
}
