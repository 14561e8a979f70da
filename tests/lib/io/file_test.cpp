#include <gradus/lib/file.hpp>

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <thread>

#include <gradus/lib/io/text.hpp>
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

namespace fs = std::filesystem;

int64_t files_in(const TemporaryFolder& folder) {
  return std::distance(fs::directory_iterator(folder.path()), {});
}

TEST(WriteFile, KeepsThePermissionsAndTheLinkOfWhatItReplaces) {
  const TemporaryFolder folder;
  const std::string path = folder.write("secret", "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, folder / "latest");
  write_file(folder / "latest", "new");
  EXPECT_EQ(read_file(path), "new");
  EXPECT_TRUE(fs::is_symlink(folder / "latest"));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(WriteFile, LeavesTheOldFileWhenTheDiskIsFull) {
  const TemporaryFolder folder;
  const std::string path = folder.write("weights", "old");
  rlimit before{};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit small{1000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const auto failed = fails_with([&] { write_file(path, std::string(5000, 'x')); }, {"cannot write", path});
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(failed);
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(files_in(folder), 1);
}

TEST(WriteFile, ClearsAwayTheDraftOfAKilledWriter) {
  const TemporaryFolder folder;
  std::ofstream(folder / ".weights.partial") << "half of something longer";
  EXPECT_EQ(read_file(folder.write("weights", "new")), "new");
  EXPECT_EQ(files_in(folder), 1);
}

TEST(WriteFile, RivalWritersNeverMixTheirBytes) {
  const TemporaryFolder folder;
  const std::string a(30'000, 'a'), b(10'000, 'b');
  const auto write_often = [&](const std::string& bytes) {
    for (int i = 0; i < 10; ++i) {
      const std::string found = read_file(folder.write("shared", bytes));
      EXPECT_TRUE(found == a || found == b);
    }
  };
  const std::jthread rival(write_often, a);
  write_often(b);
}

TEST(WriteFile, WritesIntoAPipeInsteadOfReplacingIt) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const std::jthread writer([&] { write_file(folder / "pipe", "through"); });
  EXPECT_EQ(read_file(folder / "pipe"), "through");
  EXPECT_FAILS(InputFile(folder / "pipe"), "not a regular file");
}

TEST(Files, ErrorsNameThePathAndTheCause) {
  const TemporaryFolder folder;
  EXPECT_FAILS(write_file(folder / "no/such", "x"), "no/such", "No such file");
  EXPECT_FAILS(write_file(folder.path(), "x"), "Is a directory");
  EXPECT_FAILS(read_file(folder / "absent"), "absent", "No such file");
  EXPECT_FAILS(read_file(folder.path()), folder.path(), "Is a directory");
  EXPECT_FAILS(InputFile(folder.write("short", "abc")).read(2, 2), "short is cut short");
}

TEST(Text, MessagesShowUsersTextSafely) {
  EXPECT_EQ(in_quotes("a\x1b[2J\nb"), "'a [2J b'");
  EXPECT_EQ(in_quotes("caf\xe9"), "'caf...'");
  EXPECT_EQ(in_quotes(std::string(500, 'x')).size(), 105);
  EXPECT_THAT(in_quotes(std::vector<std::string>(23, "x")), testing::EndsWith("'x' and 3 more"));
}

TEST(Text, NamesMatchInAnyCaseAndSpacing) {
  EXPECT_TRUE(folded("Sale  Price") == folded("sale_price"));
  EXPECT_TRUE(folded("ÉTÉ") == folded("été"));
  EXPECT_FALSE(folded("x1") == folded("x2"));
  EXPECT_EQ(trimmed(" \u00a0a b\t"), "a b");
}

}  // namespace
}  // namespace gradus::test
