// A progress bar.

#pragma once

#include <cstdint>
#include <string>

namespace gradus::apps {

/// A bar on standard error, drawn only if that is a terminal and wiped at the end of the scope. Calls are
/// cheap enough for every step, and must come from one thread at a time.
class ProgressBar {
 public:
  ProgressBar(const std::string& label, std::int64_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// `status` stands after the bar, as in "loss 0.31".
  void update(std::int64_t done, const std::string& status = {});
  void advance(const std::string& status = {}) { update(done_ + 1, status); }
  /// Writes a line that stays to standard output, above the bar.
  void print(const std::string& line);

 private:
  void wipe();

  std::string label_;
  std::int64_t total_, done_ = 0;
  bool on_terminal_, drawn_ = false;
  double started_at_, drawn_at_ = 0;
};

}  // namespace gradus::apps
