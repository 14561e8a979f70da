// The format of https://github.com/huggingface/safetensors.
#pragma once

#include <gradus/lib/core/array.hpp>

#include <map>
#include <string>

namespace gradus {

/// The free text in a safetensors header, in UTF-8.
using Metadata = std::map<std::string, std::string>;

struct ArrayFile {
  std::map<std::string, Array> arrays;
  Metadata metadata;
};

ArrayFile read_safetensors(const std::string& path);
void write_safetensors(const std::string& path, const ArrayFile& contents);

}  // namespace gradus
