#pragma once

#include <string>
#include <vector>

namespace gradus::test {

/// A reader of files that users may get from anywhere. Given any bytes, it must return or throw an Error.
struct FuzzedReader {
  std::string name;
  void (*read)(const std::string& bytes);
  std::vector<std::string> (*seeds)();  ///< Inputs that it accepts.
};

const std::vector<FuzzedReader>& fuzzed_readers();

}  // namespace gradus::test
