// The gradus side of tasks.py.

#include <gradus/apps/support/models.hpp>
#include <gradus/gradus.hpp>
#include <gradus/tests/op_table/benchmark/tasks.hpp>

#include <cmath>
#include <memory>

namespace gradus::programs {
namespace {

/// Inference in eval mode, or forward and backward in training mode.
template <class Model, class Call>
Action run_model(Model model, const Shape& input, bool backward, Call call) {
  const auto shared = std::make_shared<Model>(std::move(model));
  shared->train(backward);
  const Parameters named = shared->parameters();
  return [=, x = randn(input), parameters = std::vector<Tensor>(named.begin(), named.end())] {
    const GradMode mode(backward);
    const Tensor y = call(*shared, x);
    if (backward) autograd::grad(sum(y), parameters);
  };
}

Parameters with_gradients(const Shape& sizes) {
  Parameters parameters;
  for (int64_t i = 0; i < sizes[0]; ++i) {
    parameters.emplace_back(randn({sizes[1], sizes[2]}).requires_grad_(), join(i), Role::matrix);
    parameters.back().set_grad(randn({sizes[1], sizes[2]}));
  }
  return parameters;
}

/// One step on the residual of u'' + u = 0.
Action pinn_step(int64_t points, int64_t width) {
  const auto net = std::make_shared<nn::Sequential>(apps::mlp<nn::Tanh>({1, width, width, 1}));
  return
      [net, adam = std::make_shared<optim::Adam>(net->parameters()), x = rand({points, 1}).requires_grad_()] {
        adam->zero_grad();
        const Tensor u = (*net)(x), slope = autograd::grad(sum(u), {x}, {.create_graph = true})[0];
        mean(square(autograd::grad(sum(slope), {x}, {.create_graph = true})[0] + u)).backward();
        adam->step();
      };
}

/// Enough iterations down a quartic bowl to fill the history, from the same start each time.
Action lbfgs_step(int64_t size) {
  return [start = randn({size}), weights = rand({size})] {
    const Tensor x = start.clone().requires_grad_();
    optim::LBFGS({x}, {.max_iter = 10, .history_size = 8}).step([&] {
      return sum(weights * square(square(x)));
    });
  };
}

Action model_task(const std::string& name, const Shape& n, bool backward) {
  const auto plain = [](auto& model, const Tensor& x) { return model(x); };
  const auto first = [](auto& model, const Tensor& x) { return model(x).output; };
  const nn::RecurrentOptions stacked{.num_layers = 2, .bidirectional = true};
  if (name == "mlp") return run_model(apps::mlp({n[1], n[2], n[2], 10}), {n[0], n[1]}, backward, plain);
  if (name == "cnn") return run_model(apps::cnn(), {n[0], 1, 28, 28}, backward, plain);
  if (name == "LSTM") return run_model(nn::LSTM(n[2], n[2], stacked), n, backward, first);
  if (name == "GRU") return run_model(nn::GRU(n[2], n[2], stacked), n, backward, first);
  if (name == "conv_block") {
    return run_model(nn::Sequential(nn::Conv2d(n[1], n[1], 3, {.padding = 1}), nn::BatchNorm2d(n[1]),
                                    nn::ReLU(), nn::AvgPool2d(2)),
                     n, backward, plain);
  }
  if (name == "MultiheadAttention") {
    return run_model(nn::MultiheadAttention(4 * n[2], 4, {.batch_first = true}), {n[0], n[1], 4 * n[2]},
                     backward, [](auto& model, const Tensor& x) { return model(x, x, x).output; });
  }
  if (name == "TransformerEncoderLayer") {
    return run_model(
        nn::TransformerEncoderLayer(4 * n[2], 4, {.dim_feedforward = 16 * n[2], .batch_first = true}),
        {n[0], n[1], 4 * n[2]}, backward, plain);
  }
  fail("no task is named ", name);
}

}  // namespace

Action make_task(const std::string& name, const Shape& n, bool backward) {
  if (name == "optim.lbfgs") return lbfgs_step(n[0]);
  if (name.starts_with("optim.")) {
    return
        [optimizer = std::shared_ptr(optim::make(name.substr(6), with_gradients(n)))] { optimizer->step(); };
  }
  if (name == "clip_grad_norm_")
    return [parameters = with_gradients(n), calls = 1.0]() mutable {
      optim::clip_grad_norm_(parameters, 1 / std::sqrt(++calls));
    };
  if (name == "clip_grad_value_")
    return [parameters = with_gradients(n)] { optim::clip_grad_value_(parameters, 1); };
  if (name == "pinn_step") return pinn_step(n[0], n[1]);
  if (name == "DataLoader") {
    return [loader = std::make_shared<data::DataLoader>(
                data::TensorDataset(randn(n), randn({n[0]})),
                data::DataLoaderOptions{.batch_size = 32, .shuffle = true})] {
      for ([[maybe_unused]] const auto& batch : *loader) {
      }
    };
  }
  if (name == "save_npy") return [x = randn(n)] { save_npy(x, "gradus.npy"); };
  if (name == "save_safetensors")
    return [x = randn(n)] { save_safetensors({{"x", x}}, "gradus.safetensors"); };
  const std::string file = join(name, '-', n[0]);
  if (name == "load_npy") return [file] { load_npy(file); };
  if (name == "load_safetensors") return [file] { load_safetensors(file); };
  if (name == "read_table") return [file] { data::read_table(file); };
  if (name == "read_idx") return [file] { data::read_idx(file, DType::f32); };
  if (name == "read_text") return [file] { data::read_text(file); };
  return model_task(name, n, backward);
}

}  // namespace gradus::programs
