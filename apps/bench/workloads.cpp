// The table of workloads, and their steps as a user would write them.

#include <gradus/apps/bench/workloads.hpp>

#include <gradus/apps/bench/models/flops.hpp>
#include <gradus/apps/bench/protocol.hpp>
#include <gradus/apps/support/models.hpp>

#include <algorithm>
#include <array>
#include <utility>

namespace gradus::bench {
namespace {

constexpr double learning_rate = 1e-4;

/// Each is [batch_count, ...].
struct Batches {
  Tensor inputs, targets;
};

Batches regression_batches(int64_t rows) {
  return {randn({batch_count, rows, 5}), randn({batch_count, rows, 1})};
}

Batches labelled_batches(const Shape& input_shape, int64_t classes) {
  return {randn(input_shape), randint(classes, {batch_count, input_shape[1]})};
}

Batches text_batches(int64_t rows, int64_t context, int64_t vocabulary) {
  const Tensor text = randint(vocabulary, {batch_count, rows, context + 1});
  return {text.slice(2, 0, -1).clone(), text.slice(2, 1).clone()};
}

template <class Model>
class ModelWorkload : public Workload {
 public:
  ModelWorkload(Model model, Batches batches) : model_(std::move(model)), batches_(std::move(batches)) {
    for (int batch = 0; batch < batch_count; ++batch) {
      inputs_[batch] = batches_.inputs[batch];
      targets_[batch] = batches_.targets[batch];
    }
  }

  [[nodiscard]] StateDict tensors() const override {
    StateDict state = model_.state_dict();
    state.insert({{"inputs", batches_.inputs}, {"targets", batches_.targets}});
    return state;
  }

 protected:
  Model model_;
  Batches batches_;
  std::array<Tensor, batch_count> inputs_, targets_;
};

template <class Optimizer, class Model, class Loss>
class Training : public ModelWorkload<Model> {
 public:
  Training(Model model, Loss criterion, Batches batches)
      : ModelWorkload<Model>(std::move(model), std::move(batches)),
        criterion_(std::move(criterion)),
        optimizer_(this->model_.parameters(), {.lr = learning_rate}) {}

  Tensor step(int64_t batch) override {
    optimizer_.zero_grad();
    Tensor value = criterion_(this->model_(this->inputs_[batch]), this->targets_[batch]);
    value.backward();
    optimizer_.step();
    return value;
  }

 private:
  Loss criterion_;
  Optimizer optimizer_;
};

template <class Optimizer, class Model, class Loss>
std::unique_ptr<Workload> training(Model model, Loss criterion, Batches batches) {
  return std::make_unique<Training<Optimizer, Model, Loss>>(std::move(model), std::move(criterion),
                                                            std::move(batches));
}

template <class Optimizer, class Model>
std::unique_ptr<Workload> classifier(Model model, const Shape& input_shape, int64_t classes = 10) {
  return training<Optimizer>(std::move(model), nn::CrossEntropyLoss(),
                             labelled_batches(input_shape, classes));
}

template <class Model>
class Inference : public ModelWorkload<Model> {
 public:
  explicit Inference(int64_t side)
      : ModelWorkload<Model>(Model(), labelled_batches({batch_count, 1, 3, side, side}, 1000)) {
    // With BatchNorm's initial statistics, the activations would vanish or explode on the way.
    for (const nn::NamedModule& named : this->model_.named_modules()) {
      if (auto* norm = dynamic_cast<nn::BatchNorm2d*>(named.module)) norm->options.momentum = 1;
    }
    const NoGrad guard;
    this->model_(this->inputs_.back());
    this->model_.eval();
  }

  Tensor step(int64_t batch) override {
    const NoGrad guard;
    return this->model_(this->inputs_[batch]);
  }
  [[nodiscard]] double loss(const Tensor& logits) const override {
    return cross_entropy(logits, this->targets_[0]).item();
  }
};

/// The update alone. The first tensor's mean product with its gradient stands in for a loss.
class AdamUpdate : public Workload {
 public:
  Tensor step(int64_t /*batch*/) override {
    adam_.step();
    return weights_[0];
  }
  [[nodiscard]] double loss(const Tensor& weight) const override {
    return mean(weight * weight.grad()).item();
  }
  [[nodiscard]] StateDict tensors() const override {
    StateDict state;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      state.insert({{join("weight.", i), weights_[i]}, {join("grad.", i), weights_[i].grad()}});
    }
    return state;
  }

 private:
  static std::vector<Tensor> weights_with_gradients() {
    std::vector<Tensor> weights(100);
    for (Tensor& weight : weights) {
      weight = randn({100'000}).requires_grad_();
      weight.set_grad(randn_like(weight));
    }
    return weights;
  }

  std::vector<Tensor> weights_ = weights_with_gradients();
  optim::Adam adam_{weights_, {.lr = learning_rate}};
};

class SquareProduct : public Workload {
 public:
  explicit SquareProduct(int64_t size) : a_(rand({size, size})), b_(rand({size, size})) {}

  Tensor step(int64_t /*batch*/) override { return matmul(a_, b_); }
  [[nodiscard]] double loss(const Tensor& product) const override { return product[0][0].item(); }
  [[nodiscard]] StateDict tensors() const override { return {{"a", a_}, {"b", b_}}; }

 private:
  Tensor a_, b_;
};

template <class Concrete, int64_t... arguments>
std::unique_ptr<Workload> construct() {
  return std::make_unique<Concrete>(arguments...);
}

double training_flops(double first_layer, double other_layers) {
  return MultiplyAdds{static_cast<int64_t>(first_layer), static_cast<int64_t>(other_layers)}.training_flops();
}

std::vector<WorkloadInfo> workload_table() {
  using enum WorkloadKind;
  using optim::Adam, optim::AdamW;
  constexpr double gpt_attention = 64.0 * 128;  // For one token: two products with half the context.
  return {
      {"resnet", architecture, 32 * multiply_adds(ResNetOptions(), 64).training_flops(),
       [] { return classifier<AdamW>(ResNet(), {batch_count, 32, 3, 64, 64}, 1000); }},
      {"mobile", architecture, 16 * multiply_adds(EfficientNetOptions(), 128).training_flops(),
       [] { return classifier<AdamW>(EfficientNet(), {batch_count, 16, 3, 128, 128}, 1000); }},
      {"decoder", architecture, 2.0 * 512 * multiply_adds(DecoderOptions(), 512).training_flops(),
       [] { return training<AdamW>(Decoder(), apps::next_token_loss, text_batches(2, 512, 8192)); }},
      {"graph", architecture, 20'000 * multiply_adds(GraphNetworkOptions()).training_flops(),
       [] {
         return classifier<AdamW>(GraphNetwork(randint(20'000, {2, 200'000})), {batch_count, 20'000, 32});
       }},

      {"cnn", small_model, 64 * training_flops(28.0 * 28 * 9 * 32, 14.0 * 14 * 9 * 32 * 64 + 3136.0 * 10),
       [] { return classifier<Adam>(apps::cnn(), {batch_count, 64, 1, 28, 28}); }},
      {"gpt", small_model, 12.0 * 64 * training_flops(0, 4 * (12.0 * 128 * 128 + gpt_attention) + 128.0 * 65),
       [] { return training<Adam>(apps::Gpt(), apps::next_token_loss, text_batches(12, 64, 65)); }},
      {"lstm", small_model, 32 * training_flops(50.0 * 32 * 512, 50.0 * 128 * 512 + 128.0 * 10),
       [] { return classifier<Adam>(apps::SequenceModel(32, 128, 10), {batch_count, 32, 50, 32}); }},
      {"wide_mlp", small_model, 256 * training_flops(1024.0 * 2048, 2048.0 * 2048 + 2048.0 * 10),
       [] { return classifier<Adam>(apps::mlp({1024, 2048, 2048, 10}), {batch_count, 256, 1024}); }},
      {"mlp", small_model, 64 * training_flops(784.0 * 256, 256.0 * 128 + 128.0 * 10),
       [] { return classifier<Adam>(apps::mlp({784, 256, 128, 10}), {batch_count, 64, 784}); }},
      {"tiny_mlp", small_model, 32 * training_flops(5.0 * 64, 64.0 * 64 + 64),
       [] {
         return training<Adam>(apps::mlp<nn::Tanh>({5, 64, 64, 1}), nn::MSELoss(), regression_batches(32));
       }},
      {"airfoil", small_model, 10 * training_flops(5, 0),
       [] { return training<Adam>(nn::Linear(5, 1), nn::MSELoss(), regression_batches(10)); }},
      {"adam_10m", small_model, 0, construct<AdamUpdate>},

      {"resnet_eval", inference, multiply_adds(ResNetOptions(), 224).forward_flops(),
       construct<Inference<ResNet>, 224>},
      {"mobile_eval", inference, multiply_adds(EfficientNetOptions(), 224).forward_flops(),
       construct<Inference<EfficientNet>, 224>},

      {"product_768", product, 2.0 * 768 * 768 * 768, construct<SquareProduct, 768>},
      {"product_2048", product, 2.0 * 2048 * 2048 * 2048, construct<SquareProduct, 2048>}};
}

}  // namespace

std::span<const WorkloadInfo> all_workloads() {
  static const std::vector<WorkloadInfo> table = workload_table();
  return table;
}

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  for (const WorkloadInfo& info : all_workloads()) names.push_back(info.name);
  return names;
}

const WorkloadInfo& find_workload(const std::string& name) {
  const std::span table = all_workloads();
  const auto found = std::ranges::find(table, name, &WorkloadInfo::name);
  if (found == table.end()) fail("there is no workload '", name, "'");
  return *found;
}

std::unique_ptr<Workload> make_workload(const std::string& name) {
  manual_seed(0);
  return find_workload(name).make();
}

}  // namespace gradus::bench
