#include <gradus/train/stop.hpp>

#include <gradus/lib/core/error.hpp>

#include <array>
#include <atomic>
#include <csignal>

namespace gradus::train {
namespace {

constexpr std::array stop_signals{SIGINT, SIGTERM};
std::array<struct sigaction, stop_signals.size()> earlier_actions;
std::atomic<bool> listening{false}, signalled{false};

}  // namespace

StopOnSignal::StopOnSignal() {
  if (listening.exchange(true)) fail("StopOnSignal: another one is in force");
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { signalled = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (std::size_t i = 0; i < stop_signals.size(); ++i)
    sigaction(stop_signals[i], &action, &earlier_actions[i]);
}

StopOnSignal::~StopOnSignal() {
  for (std::size_t i = 0; i < stop_signals.size(); ++i)
    sigaction(stop_signals[i], &earlier_actions[i], nullptr);
  signalled = false;
  listening = false;
}

bool stop_requested() { return signalled; }

}  // namespace gradus::train
