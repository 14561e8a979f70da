// write_file on descriptors, links and long names.
#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <thread>

namespace gradus::test {
namespace {

/// What reaches a file, as after the shell's `>`, while `print` runs.
template <class Print>
std::string redirected(int stream, const Print& print) {
  const TemporaryFolder folder;
  const Descriptor saved(dup(stream)), log(open(folder.write("log", "").c_str(), O_WRONLY));
  std::fflush(stdout);
  dup2(log, stream);
  print();
  std::fflush(stdout);
  dup2(saved, stream);
  return read_file(folder / "log");
}

TEST(WriteToStream, KeepsItsPlaceAmongOtherPrints) {
  const TemporaryFolder folder;
  std::filesystem::create_symlink("/dev/stdout", folder / "link");
  const auto around = [](std::ostream& stream, const std::string& path) {
    return [&stream, path] {
      stream << "before ";
      write_file(path, "one ");
      write_file(path, "two ");
      stream << "after";
    };
  };
  for (const std::string& path : std::vector<std::string>{
           "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "/dev/../dev//stdout", "/proc/thread-self/fd/1",
           join("/proc/", getpid(), "/fd/1"), folder / "link"}) {
    EXPECT_EQ(redirected(STDOUT_FILENO, around(std::cout, path)), "before one two after") << path;
  }
  EXPECT_EQ(redirected(STDERR_FILENO, around(std::clog, "/dev/stderr")), "before one two after");
}

TEST(WriteToStream, WaitsForAFullNonBlockingPipe) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Descriptor out(ends[0]);
  const std::string bytes(1'000'000, 'x');
  const std::jthread writer([&] {
    const Descriptor in(ends[1]);
    fcntl(in, F_SETFL, O_NONBLOCK);
    write_file(join("/dev/fd/", ends[1]), bytes);
  });
  std::array<char, 4096> buffer{};
  int64_t total = 0;
  for (ssize_t got = 0; (got = read(out, buffer.data(), buffer.size())) > 0;) total += got;
  EXPECT_EQ(total, std::ssize(bytes));
}

TEST(WriteToStream, ADescriptorThatCannotBeWrittenIsAnError) {
  const TemporaryFolder folder;
  const Descriptor input(open(folder.write("input", "old").c_str(), O_RDONLY));
  EXPECT_FAILS(write_file(join("/dev/fd/", static_cast<int>(input)), "new"), "cannot write /dev/fd/");
  EXPECT_EQ(read_file(folder / "input"), "old");
  EXPECT_FAILS(write_file("/dev/fd/999", "new"), "cannot write /dev/fd/999");
}

TEST(WriteFile, FollowsDanglingLinks) {
  const TemporaryFolder folder;
  std::filesystem::create_directory(folder / "runs");
  std::filesystem::create_symlink("runs/best", folder / "latest");
  std::filesystem::create_symlink("../weights", folder / "runs/best");
  write_file(folder / "latest", "new");
  EXPECT_EQ(read_file(folder / "weights"), "new");
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "latest"));
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "runs/best"));

  std::filesystem::create_symlink("loop", folder / "loop");
  EXPECT_FAILS(write_file(folder / "loop", "x"), "loop", "symbolic links");
  std::filesystem::create_symlink("no/such", folder / "lost");
  EXPECT_FAILS(write_file(folder / "lost", "x"), "lost", "No such file");
}

TEST(WriteFile, TakesTheLongestNames) {
  const TemporaryFolder folder;
  for (const std::size_t length : {128, 129, 247, 255}) {
    EXPECT_EQ(read_file(folder.write(std::string(length, 'n'), "first")), "first");
    EXPECT_EQ(read_file(folder.write(std::string(length, 'n'), "second")), "second");
  }
  EXPECT_FAILS(folder.write(std::string(256, 'n'), "x"), "too long");
}

}  // namespace
}  // namespace gradus::test
