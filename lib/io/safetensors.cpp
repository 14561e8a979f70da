// The safetensors format.
#include <gradus/lib/io/safetensors.hpp>

#include <gradus/lib/io/stored_type.hpp>
#include <gradus/lib/io/text.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

namespace gradus {
namespace {

using Json = nlohmann::json;

constexpr int64_t max_safetensors_header = 100'000'000;
constexpr std::string_view metadata_key = "__metadata__";

using NamedType = std::pair<std::string_view, StoredType>;
constexpr auto safetensors_types = [] {
  using enum StoredType::Kind;
  // clang-format off
  return std::to_array<NamedType>({
      {"U8", {unsigned_integer, 1}}, {"U16", {unsigned_integer, 2}}, {"U32", {unsigned_integer, 4}},
      {"U64", {unsigned_integer, 8}}, {"BOOL", {boolean, 1}},
      {"I8", {integer, 1}}, {"I16", {integer, 2}}, {"I32", {integer, 4}}, {"I64", {integer, 8}},
      {"BF16", {bfloat, 2}}, {"F16", {real, 2}}, {"F32", {real, 4}}, {"F64", {real, 8}}});
  // clang-format on
}();

StoredType type_named(std::string_view name, const std::string& what) {
  const auto found = std::ranges::find(safetensors_types, name, &NamedType::first);
  if (found == safetensors_types.end()) fail(what, " has the unsupported type ", in_quotes(name));
  return found->second;
}

struct HeaderEntry {
  std::string name, dtype;
  std::optional<std::vector<int64_t>> shape, offsets;
};

// Takes the header event by event, so that anything out of place is refused before it costs memory.
class HeaderParser final : public nlohmann::json_sax<Json> {
 public:
  explicit HeaderParser(std::string path) : path_(std::move(path)) {}

  std::vector<HeaderEntry> entries;
  Metadata metadata;

  bool start_object(std::size_t /*size*/) override {
    if (depth_ == 1 && !in_metadata()) entries.emplace_back().name = name_;
    return ++depth_ <= 2 || refuse("an object");
  }
  bool key(std::string& text) override {
    (depth_ == 1 ? name_ : field_) = std::move(text);
    return true;
  }
  bool string(std::string& text) override {
    if (depth_ != 2) return refuse("a string");
    if (in_metadata()) {
      metadata[field_] = std::move(text);
    } else if (field_ == "dtype") {
      entries.back().dtype = std::move(text);
    }
    return true;
  }
  bool start_array(std::size_t /*size*/) override {
    if (depth_++ != 2 || in_metadata() || (field_ != "shape" && field_ != "data_offsets"))
      return refuse("a list");
    list().emplace();
    return true;
  }
  bool number_unsigned(std::uint64_t number) override {
    if (depth_ != 3 || number > INT64_MAX) return refuse(join("the number ", number));
    if (list()->size() == Shape::max_rank) return refuse(join("more than ", Shape::max_rank, " dimensions"));
    list()->push_back(static_cast<int64_t>(number));
    return true;
  }
  bool end_object() override { return depth_-- > 0; }
  bool end_array() override { return depth_-- > 0; }
  bool null() override { return (depth_ == 1 && in_metadata()) || refuse("null"); }
  bool boolean(bool /*value*/) override { return refuse("a truth value"); }
  bool number_integer(int64_t /*number*/) override { return refuse("a negative number"); }
  bool number_float(double /*number*/, const std::string& /*text*/) override {
    return refuse("a real number");
  }
  bool binary(Json::binary_t& /*bytes*/) override { return refuse("bytes"); }
  bool parse_error(std::size_t byte, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    fail(path_, ": the safetensors header is not valid JSON at byte ", byte);
  }

 private:
  [[nodiscard]] bool in_metadata() const { return name_ == metadata_key; }
  std::optional<std::vector<int64_t>>& list() {
    return field_ == "shape" ? entries.back().shape : entries.back().offsets;
  }
  [[nodiscard]] bool refuse(const std::string& what) const {
    fail(path_, ": the safetensors header has ", what, " in the entry ", in_quotes(name_));
  }

  std::string path_, name_, field_;
  int depth_ = 0;
};

std::string read_header_text(const InputFile& file) {
  const std::string& path = file.path();
  const std::string start = file.read(0, std::min<int64_t>(file.size(), 9));
  if (start.size() == 9 && start.back() == '{') {
    std::uint64_t length = 0;
    std::memcpy(&length, start.data(), sizeof length);
    if (length > max_safetensors_header) {
      fail(path, ": a safetensors header has at most ", max_safetensors_header, " bytes, this one claims ",
           length);
    }
    return file.read(8, static_cast<int64_t>(length));
  }
  if (start.starts_with("PK\3\4") || start.starts_with("\x80\2")) {
    fail(path, " is a PyTorch pickle, which only Python can read. Convert it there:\n",
         "  import torch, safetensors.torch as st; st.save_file({k: v.contiguous().clone() for k, v in "
         "torch.load(",
         Json(path).dump(-1, ' ', false, Json::error_handler_t::replace),
         ", map_location=\"cpu\", weights_only=True).items()}, \"model.safetensors\")");
  }
  if (start.starts_with("version h"))
    fail(path, " is a Git LFS pointer: get the real file with `git lfs pull`");
  fail(path, file.size() == 0 ? " is empty" : " is not a safetensors file");
}

}  // namespace

ArrayFile read_safetensors(const std::string& path) {
  const InputFile file(path);
  const std::string text = read_header_text(file);
  HeaderParser header(path);
  Json::sax_parse(text, &header);
  std::ranges::sort(header.entries, {}, &HeaderEntry::offsets);

  // The tensors must tile the rest of the file. All are checked before the first is read.
  const int64_t start = 8 + std::ssize(text), available = file.size() - start;
  int64_t end = 0;
  for (const auto& [name, dtype, shape, offsets] : header.entries) {
    const std::string what = join(path, ": tensor ", in_quotes(name));
    if (!shape || !offsets || offsets->size() != 2) fail(what, " lacks its shape or its two data_offsets");
    const int64_t width = type_named(dtype, what).bytes, bytes = stored_shape(*shape, what).numel() * width;
    if (*offsets != std::vector{end, end + bytes}) {
      fail(what, " should take bytes ", end, " to ", end + bytes, ", but claims ", offsets->front(), " to ",
           offsets->back());
    }
    end += bytes;
    if (end > available) fail(what, " is cut short: it ends at byte ", end, " of ", available);
  }
  if (end < available) fail(path, ": the last ", available - end, " bytes belong to no tensor");

  ArrayFile contents{.arrays = {}, .metadata = std::move(header.metadata)};
  for (const auto& [name, dtype, shape, offsets] : header.entries) {
    Array& array = contents.arrays[name];
    if (array.defined()) fail(path, ": tensor ", in_quotes(name), " is there twice");
    array = read_array(file, start + offsets->front(), *shape, type_named(dtype, path));
  }
  return contents;
}

void write_safetensors(const std::string& path, const ArrayFile& contents) {
  Json header = Json::object();
  if (!contents.metadata.empty()) header[std::string(metadata_key)] = contents.metadata;

  // The widest elements go first, which aligns every tensor for readers that map the file.
  std::vector<Array> arrays;
  int64_t end = 0;
  for (const int64_t width : {8, 4, 1}) {
    for (const auto& [name, array] : contents.arrays) {
      if (size_of(array.dtype()) != width) continue;
      if (name == metadata_key) fail("cannot write ", path, ": no tensor may be called ", metadata_key);
      const auto type =
          std::ranges::find(safetensors_types, StoredType::of(array.dtype()), &NamedType::second);
      const int64_t begin = std::exchange(end, end + array.numel() * width);
      header[name] = {{"dtype", type->first},
                      {"shape", std::vector(array.shape().begin(), array.shape().end())},
                      {"data_offsets", {begin, end}}};
      arrays.push_back(array.contiguous());
    }
  }

  std::string text;
  try {
    text = header.dump();
  } catch (const Json::type_error&) {
    fail("cannot write ", path, ": names and metadata must be UTF-8");
  }
  const int64_t length = round_up(std::ssize(text), 8);
  if (length > max_safetensors_header)
    fail("cannot write ", path, ": the header passes ", max_safetensors_header, " bytes");
  text.resize(length, ' ');

  std::vector<std::string_view> pieces{{reinterpret_cast<const char*>(&length), sizeof length}, text};
  for (const Array& array : arrays) pieces.push_back(bytes_of(array));
  write_file(path, pieces);
}

}  // namespace gradus
