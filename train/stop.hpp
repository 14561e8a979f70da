#pragma once

namespace gradus::train {

/// While one lives, Ctrl-C or SIGTERM makes stop_requested() true, so that fit() ends after its current step
/// with a checkpoint. The same signal a second time ends the program. One can live at a time.
class StopOnSignal {
 public:
  StopOnSignal();
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;
  ~StopOnSignal();
};

/// For a loop of your own. It is false again once the StopOnSignal has ended.
bool stop_requested();

}  // namespace gradus::train
