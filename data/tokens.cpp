// Turns UTF-8 text into tokens and back, and cuts tokens into windows.
#include <gradus/data/tokens.hpp>

#include <gradus/lib/file.hpp>
#include <gradus/lib/io/text.hpp>

#include <algorithm>
#include <bit>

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
  const auto lead = static_cast<unsigned char>(text[0]);
  const std::string_view character = text.substr(0, lead < 0x80 ? 1 : std::countl_one(lead));
  text.remove_prefix(character.size());
  return character;
}

}  // namespace

Vocabulary::Vocabulary(std::string_view text) {
  std::vector<std::string_view> spellings;
  for (const wchar_t code_point : code_points_of(text)) {
    if (code_point >= std::ssize(spellings)) spellings.resize(code_point + 1);
    spellings[code_point] = take_character(text);
  }
  for (const std::string_view spelling : spellings) {
    tokens_.push_back(spelling.empty() ? -1 : static_cast<std::int32_t>(characters_.size()));
    if (!spelling.empty()) characters_.emplace_back(spelling);
  }
}

Tensor Vocabulary::encode(std::string_view text) const {
  const std::wstring code_points = code_points_of(text);
  Array tokens({code_points.size()}, DType::i64);
  auto* token = tokens.data<int64_t>();
  for (const wchar_t code_point : code_points) {
    if (code_point >= std::ssize(tokens_) || tokens_[code_point] < 0) {
      for (auto before = token - tokens.data<int64_t>(); before > 0; --before) take_character(text);
      fail("Vocabulary: the character ", in_quotes(take_character(text)),
           " is not in the text that it was made from");
    }
    *token++ = tokens_[code_point];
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
  return with_path(path, [&] {
    Vocabulary vocabulary(text);
    Tensor tokens = vocabulary.encode(text);
    return Text{std::move(vocabulary), std::move(tokens)};
  });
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
