// Runs another program.

#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gradus::apps {

struct ProcessOptions {
  std::optional<std::string> input{};      ///< All of standard input. Without it, send() supplies the input.
  std::string directory{};                 ///< Where it runs.
  std::vector<std::string> environment{};  ///< "NAME=value" sets a variable, and "NAME" removes one.
};

struct ProcessResult {
  int status = 0;  ///< The exit status, or 128 plus the signal that ended it.
  std::string out, err;
};

/// Another program, started without a shell. One that still runs at the end of the scope is killed.
class Process {
 public:
  explicit Process(const std::vector<std::string>& command, const ProcessOptions& options = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void send(const std::string& text);
  /// The next line of its output, or nothing once that has ended.
  std::optional<std::string> read_line();
  void signal(int number) const;
  /// Ends its input, and waits for it to exit.
  ProcessResult wait();

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };
  using File = std::unique_ptr<std::FILE, Close>;

  File channel_;  // Its standard input and output.
  File errors_;
  int id_ = 0;
};

}  // namespace gradus::apps
