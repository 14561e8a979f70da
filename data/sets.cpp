// Finds downloaded data sets, and reads MNIST's IDX files: a type code, big-endian sizes, and the elements.
#include <gradus/data/sets.hpp>

#include <gradus/lib/io/stored_type.hpp>

#include <cstdlib>
#include <filesystem>

namespace gradus::data {
namespace {

std::optional<StoredType> idx_type(char code) {
  using enum StoredType::Kind;
  constexpr std::endian big = std::endian::big;
  switch (code) {
    case 0x08: return StoredType{unsigned_integer, 1};
    case 0x09: return StoredType{integer, 1};
    case 0x0b: return StoredType{integer, 2, big};
    case 0x0c: return StoredType{integer, 4, big};
    case 0x0d: return StoredType{real, 4, big};
    case 0x0e: return StoredType{real, 8, big};
    default: return {};
  }
}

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

Tensor read_idx(const std::string& path, std::optional<DType> dtype) {
  InputStream file(path);
  const auto read = [&](int64_t count, const std::string& what) {
    std::string bytes;
    const int64_t got = file.append_to(bytes, count);
    if (got < count)
      fail(path, " is cut short: ", what, " takes ", count, " bytes, but only ", got, " are left");
    return bytes;
  };

  const std::string magic = read(4, "an IDX header");
  const std::optional<StoredType> type = idx_type(magic[2]);
  if (magic[0] != 0 || magic[1] != 0 || !type) fail(path, " is not an IDX file");
  const Tensor sizes(Array({static_cast<unsigned char>(magic[3])}, DType::i64));
  decode(read(4 * sizes.numel(), "the list of sizes"),
         {StoredType::Kind::unsigned_integer, 4, std::endian::big}, sizes.array(), path);
  const Shape shape = stored_shape(sizes.values<int64_t>(), path);

  const std::string elements = read(shape.numel() * type->bytes, join("shape ", shape));
  if (std::string rest; file.append_to(rest, 1) > 0) fail(path, " holds more than its shape, ", shape);
  Array array(shape, dtype.value_or(type->dtype()));
  decode(elements, *type, array, path);
  return Tensor(std::move(array));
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
