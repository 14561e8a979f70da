#include <gtest/gtest.h>

#include <gradus/lib/core/random.hpp>
#include <gradus/tests/fuzz/readers.hpp>

namespace gradus::test {
namespace {

// A short, seeded stand-in for `make fuzz`.
TEST(Readers, AcceptTheirSeedsAndRefuseMutantsWithAnError) {
  for (const FuzzedReader& reader : fuzzed_readers()) {
    SCOPED_TRACE(reader.name);
    Generator generator(1);
    const std::vector<std::string> seeds = reader.seeds();
    for (const std::string& seed : seeds) EXPECT_NO_THROW(reader.read(seed));
    int refused = 0;
    for (std::size_t i = 0; i < 500; ++i) {
      std::string bytes = seeds[i % seeds.size()];
      const auto anywhere = [&] { return generator.below(std::ssize(bytes)); };
      const int64_t from = anywhere(), to = anywhere();
      bytes.replace(to, i % 3, bytes.substr(from, generator.below(3)));
      try {
        reader.read(bytes);
      } catch (const Error&) {
        ++refused;
      }
    }
    EXPECT_GT(refused, 0);
  }
}

}  // namespace
}  // namespace gradus::test
