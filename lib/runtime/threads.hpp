// How many threads the ops use.
#pragma once

namespace gradus {

/// The most threads that an op may use. Results don't depend on it. At first it is OMP_NUM_THREADS, or else
/// the number of cores that the process's affinity and its container's quota allow.
void set_num_threads(int count);
/// That number, or the calling thread's ThreadLimit where that is lower.
int get_num_threads();

/// By default ops do without worker threads while those lose time, as they do when another process holds a
/// core. With `false`, or GRADUS_ADAPTIVE_THREADING=0, an op's size alone decides.
void set_adaptive_threading(bool enabled);

/// Caps the threads of the ops that this thread calls, until the end of the scope.
class ThreadLimit {
 public:
  explicit ThreadLimit(int count);
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;
  ~ThreadLimit();

 private:
  int previous_;
};

}  // namespace gradus
