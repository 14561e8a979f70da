// Finds downloaded data sets, and reads MNIST's four files.
#include <gradus/data/sets.hpp>

#include <gradus/data/idx.hpp>

#include <cstdlib>
#include <filesystem>

namespace gradus::data {
namespace {

bool is_there(const std::string& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable);
}

TensorDataset read_mnist_part(const std::string& prefix) {
  const auto plain_or_gzipped = [](const std::string& path) { return is_there(path) ? path : path + ".gz"; };
  const std::string path = plain_or_gzipped(prefix + "-images-idx3-ubyte");
  const Tensor images = read_idx(path, DType::f32);
  if (images.dim() != 3) fail(path, ": expected images [n, height, width], got shape ", images.shape());
  return {images.div_(255).unsqueeze(1),
          read_idx(plain_or_gzipped(prefix + "-labels-idx1-ubyte"), DType::i64)};
}

}  // namespace

std::optional<std::string> find_data_set(const std::string& name) {
  const char* chosen = std::getenv("GRADUS_DATA");
  for (const char* folder : {chosen, "data/sets"}) {
    if (folder == nullptr || *folder == '\0') continue;
    if (std::string path = join(folder, '/', name); is_there(path)) return path;
  }
  return {};
}

std::string require_data_set(const std::string& name) {
  if (const auto path = find_data_set(name)) return *path;
  fail(name, " is neither in $GRADUS_DATA nor in data/sets/: `make data` downloads it");
}

TrainAndTest read_mnist(const std::string& folder) {
  return {read_mnist_part(folder + "/train"), read_mnist_part(folder + "/t10k")};
}

TrainAndTest fashion_mnist() {
  const std::string folder = find_data_set("fashion-mnist").value_or("/usr/share/datasets/fashion-mnist");
  if (!is_there(folder)) {
    fail(
        "Fashion-MNIST is missing: run `sudo apt install dataset-fashion-mnist`, "
        "or put its four files in $GRADUS_DATA/fashion-mnist/ or data/sets/fashion-mnist/");
  }
  return read_mnist(folder);
}

}  // namespace gradus::data
