// Text as data for a character-level language model.
#pragma once

#include <gradus/data/dataset.hpp>

#include <string>

namespace gradus::data {

/// Numbers the different characters of a UTF-8 text, in the order of their code points.
class Vocabulary {
 public:
  explicit Vocabulary(std::string_view text);

  [[nodiscard]] int64_t size() const { return std::ssize(characters_); }
  /// One i64 token for each character. An unknown character is an Error.
  [[nodiscard]] Tensor encode(std::string_view text) const;
  [[nodiscard]] std::string decode(const Tensor& tokens) const;
  /// Each character once: the shortest text that makes this vocabulary, to be saved with a model.
  [[nodiscard]] std::string characters() const;

 private:
  std::vector<std::int32_t> tokens_;  // By code point; -1 for one that is not in the text.
  std::vector<std::string> characters_;
};

struct Text {
  Vocabulary vocabulary;
  Tensor tokens;
};

/// Reads a UTF-8 file, gzipped or not. A byte-order mark is dropped, and CRLF counts as one line feed.
Text read_text(const std::string& path);

/// For next-token prediction: a window of `context` tokens starts at every `stride`-th token, and its target
/// is the same window one token later. Nothing is copied.
TensorDataset token_windows(const Tensor& tokens, int64_t context, int64_t stride = 1);

}  // namespace gradus::data
