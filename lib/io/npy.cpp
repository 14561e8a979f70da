// NumPy's .npy format.
#include <gradus/lib/io/npy.hpp>

#include <gradus/lib/io/stored_type.hpp>
#include <gradus/lib/io/text.hpp>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

namespace gradus {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr int64_t max_npy_header = 1 << 20;

// The Python literal {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }, with its keys in any order.
class NpyHeader {
 public:
  NpyHeader(std::string_view text, std::string path) : rest_(text), path_(std::move(path)) {
    expect("{");
    while (!take("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        type = element_type();
      } else if (key == "fortran_order") {
        fortran_order = take("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape = tuple();
      } else {
        fail(path_, ": the .npy header has the unknown key ", in_quotes(key));
      }
      take(",");
    }
    if (!type || !fortran_order || !shape)
      fail(path_, ": the .npy header lacks descr, fortran_order or shape");
  }

  std::optional<StoredType> type;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;

 private:
  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!take(token)) fail(path_, ": expected ", token, " in the .npy header, got ", in_quotes(rest_));
  }

  std::string_view string() {
    const std::string_view quote = take("\"") ? "\"" : "'";
    if (quote == "'") expect(quote);
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  Shape tuple() {
    std::vector<int64_t> sizes;
    expect("(");
    while (!take(")")) {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), sizes.emplace_back());
      if (error != std::errc{}) fail(path_, ": expected a size in the .npy header, got ", in_quotes(rest_));
      rest_.remove_prefix(end - rest_.data());
      take("L");  // Python 2
      take(",");
    }
    return stored_shape(sizes, path_);
  }

  StoredType element_type() {
    if (take("[")) fail(path_, " holds a structured array: save each field as an array of its own");
    const std::string_view descr = string();
    const bool has_order = descr.find_first_of("<>|=") == 0;
    const std::string_view code = descr.substr(has_order ? 1 : 0);
    constexpr std::array known{"b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"};
    if (std::ranges::count(known, code) == 0) {
      fail(path_, " holds elements of type ", in_quotes(descr),
           ": only booleans, integers and reals can be read");
    }
    return {.kind = static_cast<StoredType::Kind>(code[0]),
            .bytes = code[1] - '0',
            .order = descr[0] == '>' ? std::endian::big : std::endian::little};
  }

  std::string_view rest_;
  std::string path_;
};

}  // namespace

Array read_npy(const std::string& path) {
  const InputFile file(path);
  const std::string start = file.read(0, std::min<int64_t>(file.size(), 12));
  if (start.starts_with("PK"))
    fail(path, " is a zip archive, such as .npz: unzip it and read the .npy files in it");
  if (start.size() < 12 || !start.starts_with(npy_magic)) fail(path, " is not a .npy file");
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) fail(path, ": expected .npy version 1, 2 or 3, got ", version);

  const int64_t length_bytes = version == 1 ? 2 : 4;
  int64_t length = 0;
  std::memcpy(&length, &start[8], length_bytes);
  if (length > max_npy_header)
    fail(path, ": a .npy header has at most ", max_npy_header, " bytes, this one claims ", length);
  const NpyHeader header(file.read(8 + length_bytes, length), path);

  const int64_t offset = 8 + length_bytes + length, bytes = header.shape->numel() * header.type->bytes;
  if (bytes != file.size() - offset) {
    fail(path, ": shape ", *header.shape, " takes ", bytes, " bytes, but the file holds ",
         file.size() - offset);
  }
  if (!*header.fortran_order) return read_array(file, offset, *header.shape, *header.type);

  Shape reversed = *header.shape;
  std::ranges::reverse(reversed);
  Dims order;
  for (int64_t dim = reversed.size(); dim-- > 0;) order.push_back(dim);
  return read_array(file, offset, reversed, *header.type).permute(order).contiguous();
}

void write_npy(const std::string& path, const Array& array) {
  const StoredType type = StoredType::of(array.dtype());
  std::string header = join("{'descr': '", type.bytes == 1 ? '|' : '<', static_cast<char>(type.kind),
                            type.bytes, "', 'fortran_order': False, 'shape': (");
  for (int64_t dim = 0; dim < array.rank(); ++dim) header += join(dim > 0 ? ", " : "", array.shape()[dim]);
  header += array.rank() == 1 ? ",), }" : "), }";

  // The elements start at a multiple of 64 bytes.
  const int64_t prefix = 10, length = round_up(prefix + std::ssize(header) + 1, 64) - prefix;
  header.resize(length, ' ');
  header.back() = '\n';
  const std::string start =
      join(npy_magic, '\1', '\0', static_cast<char>(length % 256), static_cast<char>(length / 256));
  const Array elements = array.contiguous();
  write_file(path, std::array<std::string_view, 3>{start, header, bytes_of(elements)});
}

}  // namespace gradus
