// gradus::distributed where the build has MPI. Where it hasn't, the examples still build, as one process.

#pragma once

#ifdef GRADUS_DISTRIBUTED
#include <gradus/train/distributed/distributed.hpp>
#else
#include <gradus/nn/module.hpp>
#include <gradus/train/replicas.hpp>

namespace gradus::distributed {

inline void run(const std::function<void()>& body) {
  if (train::has_launcher()) fail("this program was built without MPI, so it can't run under mpirun");
  body();
}

struct DataParallel : train::Replicas {
  explicit DataParallel(nn::Module& /*model*/) {}
};

}  // namespace gradus::distributed
#endif
