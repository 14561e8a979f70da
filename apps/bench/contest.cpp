// Starts the systems' processes, checks their losses, and gives out the turns.

#include <gradus/apps/bench/contest.hpp>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <csignal>
#include <future>
#include <memory>
#include <optional>
#include <sstream>
#include <thread>

#include <gradus/apps/support/process.hpp>
#include <gradus/gradus.hpp>
#include <gradus/lib/runtime/system.hpp>

namespace gradus::bench {
namespace {

/// A peer that takes this many times as long as another is beyond what drift between turns could explain.
constexpr double far_behind = 1.5;

struct LossTolerance {
  double of_loss, of_progress;
};
constexpr LossTolerance f32_tolerance{2e-5, 0.02}, bfloat16_tolerance{1e-2, 0.1};

std::vector<std::string> command_for(const System& system, const std::string& workload) {
  std::vector<std::string> command = system.command;
  command.push_back(workload);
  return command;
}

/// One system's process; protocol.hpp says what it answers.
class Contestant {
 public:
  Contestant(const System& system, const std::string& workload)
      : process_(command_for(system, workload)), title_(workload + " on " + system.name), timing_{system} {}

  /// False if a peer runs out of time.
  bool await_losses(const ContestOptions& options) {
    process_.send(join(options.check_steps, '\n'));
    auto answer = std::async(std::launch::async, [this] { return process_.read_line(); });
    const std::chrono::duration<double> limit(options.startup_seconds);
    if (is_peer() && answer.wait_for(limit) == std::future_status::timeout) {
      process_.signal(SIGKILL);
      return false;
    }
    std::istringstream line = words_of(answer.get());
    if (!(line >> first_loss_ >> later_loss_)) fail(title_, ": expected two losses, got '", line.str(), "'");
    pause();
    return true;
  }

  void check_losses(const Contestant& reference) const {
    const LossTolerance tolerance =
        timing_.system.arithmetic == Arithmetic::f32 ? f32_tolerance : bfloat16_tolerance;
    const double rounding = tolerance.of_loss * std::max(1.0, std::abs(reference.first_loss_));
    const double progress = std::abs(reference.later_loss_ - reference.first_loss_);
    if (std::abs(first_loss_ - reference.first_loss_) <= rounding &&
        std::abs(later_loss_ - reference.later_loss_) <= rounding + tolerance.of_progress * progress) {
      return;
    }
    fail(title_, ": the loss goes from ", first_loss_, " to ", later_loss_, ", but on gradus from ",
         reference.first_loss_, " to ", reference.later_loss_);
  }

  [[nodiscard]] bool is_far_behind(const Contestant& rival) const {
    return is_peer() && rival.is_peer() && timing_.system.arithmetic == rival.timing_.system.arithmetic &&
           std::ranges::min(turns_) > far_behind * std::ranges::min(rival.turns_);
  }

  void take_turn(const ContestOptions& options) {
    if (seconds_spent_ >= options.budget_seconds) return;
    const double started = os::seconds(), length = options.turn_seconds;
    process_.signal(SIGCONT);
    if (turns_.empty()) time_steps(1);
    const bool first_step_filled_the_turn = turns_.empty() && timing_.seconds >= length;
    if (!first_step_filled_the_turn) {
      if (timing_.seconds < length / 20) time_steps(length / 10 / timing_.seconds);  // Warms the caches.
      time_steps(length / timing_.seconds);
    }
    turns_.push_back(timing_.seconds);
    pause();
    seconds_spent_ += os::seconds() - started;
  }

  Timing result() {
    std::ranges::sort(turns_);
    timing_.seconds = (turns_[(turns_.size() - 1) / 2] + turns_[turns_.size() / 2]) / 2;
    timing_.best_seconds = turns_.front();
    timing_.turns = static_cast<int>(turns_.size());
    return timing_;
  }

 private:
  [[nodiscard]] bool is_peer() const { return timing_.system.family != Family::gradus; }

  /// Threads that spin while they wait for work would take time from the next contestant.
  void pause() const { process_.signal(SIGSTOP); }

  std::istringstream words_of(const std::optional<std::string>& line) {
    if (!line) fail(title_, " failed:\n", process_.wait().err);
    return std::istringstream(*line);
  }

  void time_steps(double count) {
    process_.send(join(std::llround(std::ceil(count)), '\n'));
    std::istringstream line = words_of(process_.read_line());
    if (!(line >> timing_.seconds >> timing_.memory >> timing_.allocations) || timing_.seconds <= 0) {
      fail(title_, ": expected a time, a size and a count, got '", line.str(), "'");
    }
  }

  apps::Process process_;
  std::string title_;
  Timing timing_;
  double first_loss_ = 0, later_loss_ = 0, seconds_spent_ = 0;
  std::vector<double> turns_;  // The seconds of a step in each.
};

using Contestants = std::vector<std::unique_ptr<Contestant>>;

/// One for each system, or null for one that is late. Importing and compiling take one core each, and most of
/// the run's time, so all but the first system start side by side.
Contestants start(const std::string& workload, const std::vector<System>& systems,
                  const ContestOptions& options) {
  Contestants contestants(systems.size());
  const auto start_one = [&](std::size_t i) {
    contestants[i] = std::make_unique<Contestant>(systems[i], workload);
    if (contestants[i]->await_losses(options)) {
      contestants[i]->check_losses(*contestants[0]);
    } else {
      contestants[i].reset();
    }
  };
  start_one(0);

  std::atomic<std::size_t> next = 1;
  std::vector<std::future<void>> starters(std::max(1U, std::thread::hardware_concurrency()));
  for (std::future<void>& starter : starters) {
    starter = std::async(std::launch::async, [&] {
      for (std::size_t i = next++; i < systems.size(); i = next++) start_one(i);
    });
  }
  for (std::future<void>& starter : starters) starter.get();
  return contestants;
}

}  // namespace

Contest run_contest(const std::string& workload, const std::vector<System>& systems,
                    const ContestOptions& options) {
  Contest contest;
  Contestants contestants = start(workload, systems, options);
  for (std::size_t i = 0; i < systems.size(); ++i) {
    if (!contestants[i]) contest.late.push_back(systems[i].name);
  }
  std::erase(contestants, nullptr);

  for (int round = 0; round < options.rounds; ++round) {
    for (const auto& contestant : contestants) {
      const auto is_far_ahead = [&](const auto& rival) { return contestant->is_far_behind(*rival); };
      // The first turn is often the slowest, so each system has two.
      if (round < 2 || std::ranges::none_of(contestants, is_far_ahead)) contestant->take_turn(options);
    }
  }
  for (const auto& contestant : contestants) contest.timings.push_back(contestant->result());
  return contest;
}

}  // namespace gradus::bench
