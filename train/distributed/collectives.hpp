// MPI's collectives on the library's types. They are for use inside run(), by all ranks at once.
#pragma once

#include <gradus/autograd/parameters.hpp>

#include <mpi.h>

namespace gradus::distributed {

/// The job's own, so that its messages never meet the program's. Null outside run().
MPI_Comm communicator();

/// Each of these gives every rank what rank 0 has. The array must be of one shape and type on all.
void broadcast_bytes(void* data, int64_t count);
void broadcast_text(std::string& text);
void broadcast_values(const Array& array);
void broadcast_tensors(StateDict& tensors);
template <class Plain>
Plain from_rank_0(Plain value) {
  broadcast_bytes(&value, sizeof value);
  return value;
}

/// Starts to replace the elements of a contiguous real array by their sums over the ranks.
MPI_Request start_sum(const Array& array);

}  // namespace gradus::distributed
