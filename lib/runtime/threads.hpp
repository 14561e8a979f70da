#pragma once

namespace gradus {

/// The most threads that an op may use; at first, what OpenMP would use. Results don't depend on it.
void set_num_threads(int count);
/// That number, or the calling thread's ThreadLimit where that is lower.
int get_num_threads();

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
