#include <gradus/data/data.hpp>

#include <gradus/tests/data/gzip.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

using namespace std::string_literals;

const std::string two_images = "\0\0\x08\3\0\0\0\2\0\0\0\1\0\0\0\2\0\xff\x33\x66"s;

TEST(Idx, ReadsEveryTypeGzippedOrNot) {
  const TemporaryFolder folder;
  const auto read = [&](const std::string& bytes) { return data::read_idx(folder.write("f", bytes)); };
  const Tensor expected = tensor({{{0, 255}}, {{51, 102}}});
  EXPECT_THAT(read(two_images), is_identical(expected));
  EXPECT_THAT(data::read_idx(write_gzipped(folder / "gz", two_images), DType::f32),
              is_identical(expected.to(DType::f32)));
  EXPECT_THAT(read("\0\0\x09\0\xfe"s), is_identical(tensor(-2)));
  EXPECT_THAT(read("\0\0\x0b\0\xfe\0"s), is_identical(tensor(-512)));
  EXPECT_THAT(read("\0\0\x0c\0\0\1\0\0"s), is_identical(tensor(65536)));
  EXPECT_THAT(read("\0\0\x0d\0\x3f\xc0\0\0"s), is_identical(tensor(1.5)));
  EXPECT_THAT(read("\0\0\x0e\0\x3f\xf8\0\0\0\0\0\0"s), is_identical(tensor(1.5, DType::f64)));
}

TEST(Idx, RefusesWhatIsCutShortOrClaimsTooMuch) {
  const TemporaryFolder folder;
  const auto read = [&](const std::string& bytes) { data::read_idx(folder.write("f", bytes)); };
  EXPECT_FAILS(read("\0\0\x08\2\0\xff\xff\xff\0\xff\xff\xffx"s), "cut short", "only 1 are left");
  EXPECT_FAILS(read(two_images + "x"), "holds more than its shape");
  EXPECT_FAILS(read("<html>"), "not an IDX file");
  const InputFile gzipped(write_gzipped(folder / "gz", two_images));
  EXPECT_FAILS(read(gzipped.read(0, gzipped.size() - 3)), "unexpected end of file");
}

TEST(DataSets, AreFoundThroughTheEnvironment) {
  const TemporaryFolder folder;
  std::filesystem::create_directory(folder / "fashion-mnist");
  for (const std::string part : {"fashion-mnist/train", "fashion-mnist/t10k"}) {
    write_gzipped(folder / (part + "-images-idx3-ubyte.gz"), two_images);
    folder.write(part + "-labels-idx1-ubyte", "\0\0\x08\1\0\0\0\2\7\3"s);
  }
  const char* before = std::getenv("GRADUS_DATA");
  const std::string previous = before != nullptr ? before : "";
  setenv("GRADUS_DATA", folder.path().c_str(), 1);
  EXPECT_EQ(data::require_data_set("fashion-mnist"), folder / "fashion-mnist");
  EXPECT_FAILS(data::require_data_set("absent.txt"), "absent.txt", "make data");
  const data::TensorDataset test = data::fashion_mnist().test;
  setenv("GRADUS_DATA", previous.c_str(), 1);
  EXPECT_THAT(test.inputs(), is_close(tensor({0.0, 1.0, 0.2, 0.4}).reshape({2, 1, 1, 2})));
  EXPECT_THAT(test.targets(), is_identical(tensor({7, 3})));
}

TEST(Tokens, AreCharactersInTheOrderOfTheirCodePoints) {
  const TemporaryFolder folder;
  const auto [vocabulary, tokens] = data::read_text(folder.write("f", "\ufeffbé\r\n😀ab"));
  EXPECT_EQ(vocabulary.characters(), "\nabé😀");
  EXPECT_THAT(tokens, is_identical(tensor({2, 3, 0, 4, 1, 2})));
  EXPECT_EQ(vocabulary.decode(tokens), "bé\n😀ab");
  EXPECT_FAILS(vocabulary.encode("aß"), "'ß'");
  EXPECT_FAILS(data::Vocabulary("\xf7\xbf\xbf\xbf"), "not UTF-8");  // Past the last code point.
  EXPECT_FAILS(vocabulary.decode(tensor({5})), "token 5");
  EXPECT_FAILS(vocabulary.decode(tensor({1.0})), "i64");
  EXPECT_FAILS(data::read_text(folder.write("latin", "one\ncaf\xe9\n")), "latin: line 2 is not UTF-8");
}

TEST(Tokens, WindowsPairEachTokenWithTheNext) {
  const data::TensorDataset windows = data::token_windows(arange(8), 3, 2);
  EXPECT_THAT(windows.inputs(), is_identical(tensor({{0, 1, 2}, {2, 3, 4}, {4, 5, 6}})));
  EXPECT_THAT(windows.get(2).target, has_values({5, 6, 7}));
  EXPECT_FAILS(data::token_windows(arange(3), 3), "more than 3 tokens");
  EXPECT_FAILS(data::token_windows(arange(3), 0), "positive");
}

}  // namespace
}  // namespace gradus::test
