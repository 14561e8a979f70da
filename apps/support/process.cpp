// Starts a program with posix_spawn, and talks to it over a socket.

#include <gradus/apps/support/process.hpp>

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include <gradus/lib/core/error.hpp>

namespace gradus::apps {
namespace {

std::FILE* temporary_file(const std::string& contents) {
  std::FILE* file = std::tmpfile();
  if (file == nullptr || std::fwrite(contents.data(), 1, contents.size(), file) != contents.size() ||
      std::fseek(file, 0, SEEK_SET) != 0) {
    fail("could not write a temporary file: ", std::strerror(errno));
  }
  return file;
}

std::string read_to_end(std::FILE* file) {
  std::string text;
  std::array<char, 1 << 14> block{};
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file)) {
    text.append(block.data(), count);
  }
  return text;
}

std::vector<std::string> changed_environment(const std::vector<std::string>& changes) {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  for (const std::string& change : changes) {
    const std::string prefix = change.substr(0, change.find('=')) + '=';
    std::erase_if(variables, [&](const std::string& variable) { return variable.starts_with(prefix); });
    if (change.starts_with(prefix)) variables.push_back(change);
  }
  return variables;
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = const_cast<char*>(strings[i].c_str());
  return pointers;
}

}  // namespace

Process::Process(const std::vector<std::string>& command, const ProcessOptions& options)
    : errors_(temporary_file("")) {
  const File input(options.input ? temporary_file(*options.input) : nullptr);
  // A socket, unlike a pipe, can be written without a SIGPIPE when the other side has died.
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail("could not start ", command.at(0), ": ", std::strerror(errno));
  }
  channel_.reset(fdopen(ends[0], "r"));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input ? fileno(input.get()) : ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(errors_.get()), STDERR_FILENO);
  if (!options.directory.empty()) posix_spawn_file_actions_addchdir_np(&actions, options.directory.c_str());
  const int error = posix_spawnp(&id_, command.at(0).c_str(), &actions, nullptr, c_strings(command).data(),
                                 c_strings(changed_environment(options.environment)).data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) fail("could not start ", command[0], ": ", std::strerror(error));
}

Process::~Process() {
  if (id_ == 0) return;
  signal(SIGKILL);
  waitpid(id_, nullptr, 0);
}

void Process::send(const std::string& text) {
  // If it has died, the next read says so.
  ::send(fileno(channel_.get()), text.data(), text.size(), MSG_NOSIGNAL);
}

std::optional<std::string> Process::read_line() {
  std::string line;
  for (int c = 0; (c = std::fgetc(channel_.get())) != EOF; line += static_cast<char>(c)) {
    if (c == '\n') return line;
  }
  return {};
}

void Process::signal(int number) const {
  if (id_ != 0) kill(id_, number);
}

ProcessResult Process::wait() {
  if (id_ == 0) fail("wait: the process has already ended");
  shutdown(fileno(channel_.get()), SHUT_WR);
  ProcessResult result;
  result.out = read_to_end(channel_.get());
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  if (std::fseek(errors_.get(), 0, SEEK_SET) == 0) result.err = read_to_end(errors_.get());
  return result;
}

}  // namespace gradus::apps
