// Parses an IDX file: a type code, big-endian sizes, and the elements.
#include <gradus/data/idx.hpp>

#include <gradus/lib/io/stored_type.hpp>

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

}  // namespace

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

}  // namespace gradus::data
