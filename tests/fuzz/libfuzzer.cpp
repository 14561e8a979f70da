// libFuzzer's entry points. $READER names the reader, and its seeds are written to $CORPUS.

#include <algorithm>
#include <cstdlib>

#include <gradus/lib/core/error.hpp>
#include <gradus/lib/file.hpp>
#include <gradus/lib/runtime/threads.hpp>
#include <gradus/tests/fuzz/readers.hpp>

namespace {

const gradus::test::FuzzedReader* chosen_reader = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const auto& readers = gradus::test::fuzzed_readers();
  const char* name = std::getenv("READER");
  const auto found =
      std::ranges::find(readers, name != nullptr ? name : "", &gradus::test::FuzzedReader::name);
  if (found == readers.end()) gradus::fail("set READER to the name of a reader");
  chosen_reader = &*found;
  gradus::set_num_threads(1);
  if (const char* corpus = std::getenv("CORPUS")) {
    for (int i = 0; const std::string& seed : found->seeds())
      gradus::write_file(gradus::join(corpus, "/seed-", i++), seed);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    chosen_reader->read({data, data + size});
  } catch (const gradus::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
