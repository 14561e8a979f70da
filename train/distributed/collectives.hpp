// MPI's collectives on the library's types. They are for use inside run(), by all ranks at once.
#pragma once

#include <gradus/lib/kernels/loop.hpp>
#include <gradus/train/distributed/distributed.hpp>

#include <mpi.h>

#include <algorithm>
#include <climits>

namespace gradus::distributed {

/// The job's own, so that its messages never meet the program's. Null outside run().
MPI_Comm communicator();

// Each broadcast gives every rank what rank 0 has.

inline void broadcast_bytes(void* data, int64_t count) {
  for (int64_t done = 0; done < count; done += INT_MAX) {  // MPI counts in int
    const auto length = static_cast<int>(std::min<int64_t>(count - done, INT_MAX));
    MPI_Bcast(static_cast<std::byte*>(data) + done, length, MPI_BYTE, 0, communicator());
  }
}

template <class Plain>
Plain from_rank_0(Plain value) {
  broadcast_bytes(&value, sizeof value);
  return value;
}

inline void broadcast_text(std::string& text) {
  text.resize(from_rank_0(text.size()));
  broadcast_bytes(text.data(), std::ssize(text));
}

/// The array must be of one shape and type on all.
inline void broadcast_values(const Array& array) {
  const Array dense = array.contiguous();
  broadcast_bytes(dense.data(), dense.numel() * size_of(dense.dtype()));
  if (!array.is_contiguous()) kernel::copy(array, dense);
}

inline void broadcast_tensors(StateDict& tensors) {
  const bool sends = rank() == 0;
  if (!sends) tensors.clear();
  auto next = tensors.begin();
  for (std::size_t left = from_rank_0(tensors.size()); left > 0; --left) {
    std::string name = sends ? next->first : "";
    Array array = sends ? next++->second.array() : Array();
    broadcast_text(name);
    const Shape shape = from_rank_0(array.shape());
    const DType dtype = from_rank_0(array.dtype());
    if (!sends) tensors[name] = Tensor(array = Array(shape, dtype));
    broadcast_values(array);
  }
}

/// Starts to replace the elements of a contiguous real array by their sums over the ranks.
inline MPI_Request start_sum(const Array& array) {
  if (array.numel() > INT_MAX) fail("DataParallel: MPI can't sum a tensor of ", array.numel(), " elements");
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, array.data(), static_cast<int>(array.numel()),
                 array.dtype() == DType::f32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, communicator(), &request);
  return request;
}

}  // namespace gradus::distributed
