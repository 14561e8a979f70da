#include <gradus/data/tokens.hpp>

#include <gradus/lib/file.hpp>
#include <gradus/lib/text.hpp>

#include <algorithm>
#include <bit>
#include <map>

namespace gradus::data {
namespace {

std::wstring code_points_of(std::string_view text) {
  auto [characters, bytes] = decode_utf8(text);
  if (bytes < text.size()) {
    fail("line ", std::ranges::count(text.substr(0, bytes), '\n') + 1,
         " is not UTF-8: save the text as UTF-8");
  }
  return std::move(characters);
}

// Removes the first character from valid UTF-8 text, and returns it.
std::string_view take_character(std::string_view& text) {
  const std::string_view character =
      text.substr(0, std::max(1, std::countl_one(static_cast<unsigned char>(text[0]))));
  text.remove_prefix(character.size());
  return character;
}

}  // namespace

Vocabulary::Vocabulary(std::string_view text) {
  std::map<wchar_t, std::string_view> spellings;
  for (const wchar_t code_point : code_points_of(text))
    spellings.try_emplace(code_point, take_character(text));
  for (const auto& [code_point, spelling] : spellings) {
    code_points_.push_back(code_point);
    characters_.emplace_back(spelling);
  }
}

Tensor Vocabulary::encode(std::string_view text) const {
  const std::wstring code_points = code_points_of(text);
  Array tokens({code_points.size()}, DType::i64);
  auto* token = tokens.data<int64_t>();
  for (const wchar_t code_point : code_points) {
    const std::string_view character = take_character(text);
    const auto found = std::ranges::lower_bound(code_points_, code_point);
    if (found == code_points_.end() || *found != code_point) {
      fail("Vocabulary: the character ", in_quotes(character), " is not in the text that it was made from");
    }
    *token++ = found - code_points_.begin();
  }
  return Tensor(std::move(tokens));
}

std::string Vocabulary::decode(const Tensor& tokens) const {
  if (tokens.dtype() != DType::i64) fail("Vocabulary: expected i64 tokens, got ", tokens.dtype());
  std::string text;
  for (const int64_t token : tokens.to_vector<int64_t>()) {
    if (token < 0 || token >= size())
      fail("Vocabulary: token ", token, " is out of range for ", size(), " characters");
    text += characters_[token];
  }
  return text;
}

std::string Vocabulary::characters() const {
  std::string text;
  for (const std::string& character : characters_) text += character;
  return text;
}

Text read_text(const std::string& path) {
  std::string text = read_file(path);
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  std::size_t kept = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r' || text[i + 1] != '\n') text[kept++] = text[i];
  }
  text.resize(kept);
  try {
    Vocabulary vocabulary(text);
    Tensor tokens = vocabulary.encode(text);
    return {std::move(vocabulary), std::move(tokens)};
  } catch (const Error& error) {
    fail(path, ": ", error.what());
  }
}

TensorDataset token_windows(const Tensor& tokens, int64_t context, int64_t stride) {
  if (context < 1 || stride < 1)
    fail("token_windows: expected a positive context and stride, got ", context, " and ", stride);
  if (tokens.dim() != 1 || tokens.numel() <= context) {
    fail("token_windows: expected a row of more than ", context, " tokens, got shape ", tokens.shape());
  }
  const Array all = tokens.array().contiguous();
  const Shape shape{(all.numel() - context - 1) / stride + 1, context};
  const Strides strides{std::min(stride, all.numel()), 1};
  return {Tensor(all.view(shape, strides)), Tensor(all.view(shape, strides, 1))};
}

}  // namespace gradus::data
