// The checkpoint that fit writes and resumes from.
#pragma once

#include <gradus/train/fit.hpp>

namespace gradus::train::detail {

/// What a run has counted and kept so far.
struct RunState {
  History history;
  int64_t epoch = 0, skipped_in_a_row = 0;
  double seconds = 0;
  double lr = 0;  ///< Of the latest step.
  Score loss;     ///< Since the latest record.
  StateDict best_weights;
};

class FitCheckpoint {
 public:
  /// Notes the data and the model's settings as they are now. An Error if the file can't be written.
  FitCheckpoint(const Parts& parts, const FitOptions& options, Replicas& replicas);

  /// Only rank 0 writes, and it doesn't talk to the others.
  void save(const RunState& state) const;
  /// Restores the parts from rank 0's file. Without one, the state is that of a new run.
  RunState resume();

 private:
  Parts parts_;
  const FitOptions& options_;
  Replicas& replicas_;
  // The model's settings that no run has changed. They are not saved, and so stay the program's to choose.
  std::map<std::string, double> unchanged_;
  Tensor data_fingerprint_, validation_fingerprint_;
};

}  // namespace gradus::train::detail
