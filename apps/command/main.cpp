// The gradus command, which hands over to a subcommand.

#include <fmt/format.h>

#include <csignal>
#include <map>
#include <string>

#include <gradus/apps/command/subcommand.hpp>

namespace {

struct Entry {
  const char* summary;
  int (*main)(int, char**);
};

std::map<std::string, Entry>& subcommands() {
  static std::map<std::string, Entry> entries;
  return entries;
}

void print_usage(std::FILE* stream) {
  fmt::print(stream, "gradus: a small, fast deep-learning framework\nUsage: gradus COMMAND [OPTIONS]\n\n");
  for (const auto& [name, entry] : subcommands()) fmt::print(stream, "  {:11} {}\n", name, entry.summary);
  fmt::print(stream,
             "\n'gradus COMMAND --help' lists a command's options; 'gradus --version' gives the version.\n");
}

}  // namespace

gradus::apps::Subcommand::Subcommand(const char* name, const char* summary, int (*main)(int, char**)) {
  subcommands()[name] = {summary, main};
}

// NOLINTNEXTLINE(bugprone-exception-escape): each subcommand reports its own errors.
int main(int argc, char** argv) {
  const std::string word = argc > 1 ? argv[1] : "--help";
  if (word == "--help" || word == "-h" || word == "help") {
    print_usage(stdout);
    return 0;
  }
  if (word == "--version") {
    fmt::print("gradus {}\n", GRADUS_VERSION);
    return 0;
  }
  if (!subcommands().contains(word)) {
    fmt::print(stderr, "gradus: there is no command '{}'.\n\n", word);
    print_usage(stderr);
    return 2;
  }
  // When the terminal closes, a subcommand still writes its files. The handler does nothing, but unlike
  // SIG_IGN it doesn't read as `nohup`, under which training goes on instead of stopping with a checkpoint.
  if (std::signal(SIGHUP, [](int /*signal*/) {}) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
  std::string name = "gradus " + word;
  argv[1] = name.data();
  return subcommands()[word].main(argc - 1, argv + 1);
}
