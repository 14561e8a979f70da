#include <gradus/apps/bench/contest.hpp>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <list>
#include <sstream>

#include <gradus/apps/support/process.hpp>
#include <gradus/apps/support/progress.hpp>
#include <gradus/lib/core/error.hpp>

namespace gradus::bench {
namespace {

std::vector<std::string> command_for(const System& system, const std::string& workload,
                                     const std::string& folder) {
  std::vector<std::string> command = system.command;
  command.insert(command.end(), {folder, workload});
  return command;
}

/// One system's process; protocol.hpp says what it answers.
class Contestant {
 public:
  Contestant(const System& system, const std::string& workload, const std::string& folder)
      : process_(command_for(system, workload, folder)),
        title_(workload + " on " + system.name),
        timing_{system.name} {}

  /// False if the system can't express the workload.
  bool await_losses() {
    std::istringstream line = answer();
    if (line.str() == "unsupported") return false;
    if (!(line >> first_loss_ >> later_loss_)) fail(title_, ": expected two losses, got '", line.str(), "'");
    return true;
  }

  void check_losses(const Contestant& reference) const {
    const double rounding = 2e-5 * std::max(1.0, std::abs(reference.first_loss_));
    const double progress = std::abs(reference.later_loss_ - reference.first_loss_);
    if (std::abs(first_loss_ - reference.first_loss_) <= rounding &&
        std::abs(later_loss_ - reference.later_loss_) <= rounding + 0.02 * progress) {
      return;
    }
    fail(title_, ": the loss goes from ", first_loss_, " to ", later_loss_, ", but on gradus from ",
         reference.first_loss_, " to ", reference.later_loss_);
  }

  /// Threads that spin while they wait for work would take time from the next contestant.
  void pause() const { process_.signal(SIGSTOP); }

  void take_turn(double seconds) {
    if (is_far_too_slow_) return;
    process_.signal(SIGCONT);
    if (rounds_.empty()) {
      const double started = apps::seconds_now();
      time_steps(1);
      is_far_too_slow_ = apps::seconds_now() - started > 3;
    }
    if (timing_.seconds < seconds / 20) time_steps(seconds / 10 / timing_.seconds);  // Warms the caches.
    if (!is_far_too_slow_) time_steps(seconds / timing_.seconds);
    rounds_.push_back(timing_.seconds);
    pause();
  }

  Timing result() {
    std::ranges::sort(rounds_);
    timing_.seconds = rounds_[rounds_.size() / 2];
    timing_.best_seconds = rounds_.front();
    return timing_;
  }

 private:
  std::istringstream answer() {
    const auto line = process_.read_line();
    if (!line) fail(title_, " failed:\n", process_.wait().err);
    return std::istringstream(*line);
  }

  void time_steps(double count) {
    process_.send(join(std::llround(std::ceil(count)), '\n'));
    std::istringstream line = answer();
    if (!(line >> timing_.seconds >> timing_.memory >> timing_.allocations) || timing_.seconds <= 0)
      fail(title_, ": expected a time, a size and a count, got '", line.str(), "'");
  }

  apps::Process process_;
  std::string title_;
  Timing timing_;
  double first_loss_ = 0, later_loss_ = 0;
  std::vector<double> rounds_;
  bool is_far_too_slow_ = false;  // Its shortest possible turn takes seconds, so it gets only one.
};

}  // namespace

std::vector<Timing> run_contest(const std::string& workload, const std::vector<System>& systems,
                                const std::string& folder, const ContestOptions& options) {
  std::list<Contestant> contestants;
  for (const System& system : systems) {
    Contestant& contestant = contestants.emplace_back(system, workload, folder);
    if (contestant.await_losses()) {
      contestant.check_losses(contestants.front());
      contestant.pause();
    } else {
      contestants.pop_back();
    }
  }
  for (int round = 0; round < options.rounds; ++round) {
    for (Contestant& contestant : contestants) contestant.take_turn(options.round_seconds);
  }
  std::vector<Timing> timings;
  for (Contestant& contestant : contestants) timings.push_back(contestant.result());
  return timings;
}

}  // namespace gradus::bench
