// What the C++ peers share: reading gradus's tensors, and answering `bench`.
#pragma once

#include <map>
#include <sstream>
#include <vector>

#include "protocol.hpp"

namespace gradus::bench {

/// One of the tensors that gradus left for its peers.
struct SharedTensor {
  std::string path;
  bool is_real = true;  ///< float, or else int64_t.
  std::vector<std::int64_t> shape;

  /// Returns the bytes that it read.
  std::int64_t read_into(void* destination) const {
    std::int64_t bytes = is_real ? 4 : 8;
    for (const std::int64_t size : shape) bytes *= size;
    std::ifstream(path, std::ios::binary).read(static_cast<char*>(destination), bytes);
    return bytes;
  }
};

inline std::map<std::string, SharedTensor> shared_tensors(const std::string& folder) {
  std::map<std::string, SharedTensor> tensors;
  std::ifstream index(folder + "/index");
  for (std::string name, type, sizes; index >> name >> type && std::getline(index, sizes);) {
    SharedTensor& tensor = tensors[name] = {folder + "/" + name, type == "f32", {}};
    std::istringstream words(sizes);
    for (std::int64_t size = 0; words >> size;) tensor.shape.push_back(size);
  }
  return tensors;
}

inline const std::int64_t memory_at_start = resident_memory("VmRSS:");

template <class Step, class Read>
void serve_as_peer(Step step, const Read& read) {
  serve(step, read, memory_at_start, [] { return 0; });
}

}  // namespace gradus::bench
