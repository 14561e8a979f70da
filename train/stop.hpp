// Lets a signal end training in good order.
#pragma once

namespace gradus::train {

/// While one lives, Ctrl-C, SIGTERM or a closed terminal (SIGHUP, unless it is ignored, as under nohup) makes
/// stop_requested() true, so that fit() ends after its current step with a checkpoint. Ctrl-C or SIGTERM a
/// second time ends the program. One can live at a time, and it puts the earlier handlers back.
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
