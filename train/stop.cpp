// Lets a signal end training in good order.
#include <gradus/train/stop.hpp>

#include <gradus/lib/core/error.hpp>
#include <gradus/lib/runtime/system.hpp>

#include <atomic>

namespace gradus::train {
namespace {

std::atomic<bool> listening{false}, signalled{false};

}  // namespace

StopOnSignal::StopOnSignal() {
  if (listening.exchange(true)) fail("StopOnSignal: another one is in force");
  os::catch_stop_signals([](int /*signal*/) { signalled = true; });
}

StopOnSignal::~StopOnSignal() {
  os::restore_stop_signals();
  signalled = false;
  listening = false;
}

bool stop_requested() { return signalled; }

}  // namespace gradus::train
