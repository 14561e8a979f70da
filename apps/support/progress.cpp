// Draws the progress bar.

#include <gradus/apps/support/progress.hpp>

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include <gradus/apps/support/output.hpp>
#include <gradus/apps/support/text.hpp>
#include <gradus/lib/runtime/system.hpp>

namespace gradus::apps {

ProgressBar::ProgressBar(const std::string& label, std::int64_t total)
    : label_(printable(label)),
      total_(std::max<std::int64_t>(total, 1)),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      started_at_(os::seconds()) {}

ProgressBar::~ProgressBar() { wipe(); }

void ProgressBar::update(std::int64_t done, const std::string& status) {
  done_ = done;
  if (!on_terminal_) return;
  const double now = os::seconds();
  if (drawn_ && now - drawn_at_ < 0.1) return;
  drawn_ = true;
  drawn_at_ = now;

  constexpr int cells = 24;
  const double share = std::clamp(static_cast<double>(done) / static_cast<double>(total_), 0.0, 1.0);
  const int filled = static_cast<int>(share * cells);
  std::string line =
      fmt::format("{} [{:#<{}}{:.<{}}] {:3.0f}%", label_, "", filled, "", cells - filled, 100 * share);
  if (share > 0) line += fmt::format("  {:.0f} s left", (now - started_at_) * (1 - share) / share);
  // A line that wrapped could not be overwritten.
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  std::fputs(fmt::format("\r{:.{}}\033[K", line + "  " + printable(status),
                         window.ws_col > 0 ? window.ws_col - 1 : 79)
                 .c_str(),
             stderr);
}

void ProgressBar::print(const std::string& line) {
  wipe();
  say("{}\n", line);
}

void ProgressBar::wipe() {
  if (drawn_) std::fputs("\r\033[K", stderr);
  drawn_ = false;
}

}  // namespace gradus::apps
