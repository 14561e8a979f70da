// Fails unless gradus trains a model, reads and writes a file, and keeps special values, whatever this
// program's own flags.

#include <chrono>
#include <gradus/gradus.hpp>
#include <iostream>

using namespace gradus;

int main() {
  manual_seed(0);
  const Tensor x = randn({256, 64}), y = tanh(sum(x, {1}, true) / 8);
  nn::Sequential net(nn::Linear(64, 256), nn::GELU(), nn::Linear(256, 1));
  optim::Adam adam(net.parameters(), {.lr = 0.01});
  const auto started = std::chrono::steady_clock::now();
  for (int step = 0; step < 1000; ++step) adam.step([&] { return mse_loss(net(x), y); });
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - started;

  nn::save(net, "net.safetensors");
  nn::load(net, "net.safetensors");
  const double loss = mse_loss(net(x), y).item();
  const Tensor nans = relu(log(-ones({33}))), infinities = exp(full({33}, 1000.0));
  const bool keeps_specials = sum(isnan(nans)).item() == 33 && sum(isfinite(infinities)).item() == 0;
  std::cout << "loss " << loss << " in " << seconds.count() << " s\n";
  return loss < 0.01 && keeps_specials ? 0 : 1;
}
