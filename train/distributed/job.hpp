// Runs a program as one rank of an MPI job.
#pragma once

#include <functional>

namespace gradus::distributed {

/// Runs `body` as one rank of the job that mpirun started. The ranks on a machine share out its cores, only
/// rank 0's standard output is kept, and an exception on any rank ends the entire job with its message.
/// Without mpirun it just calls `body`, as the only rank. A program has one such call.
void run(const std::function<void()>& body);

/// This process's number, from 0, and how many there are. Outside run() they are 0 and 1.
int rank();
int world_size();

}  // namespace gradus::distributed
