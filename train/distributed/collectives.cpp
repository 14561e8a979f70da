// Broadcasts and sums over MPI.
#include <gradus/train/distributed/collectives.hpp>

#include <gradus/lib/kernels/loop.hpp>
#include <gradus/train/distributed/job.hpp>

#include <algorithm>
#include <climits>

namespace gradus::distributed {

void broadcast_bytes(void* data, int64_t count) {
  for (int64_t done = 0; done < count; done += INT_MAX) {  // MPI counts in int
    const auto length = static_cast<int>(std::min<int64_t>(count - done, INT_MAX));
    MPI_Bcast(static_cast<std::byte*>(data) + done, length, MPI_BYTE, 0, communicator());
  }
}

void broadcast_text(std::string& text) {
  text.resize(from_rank_0(text.size()));
  broadcast_bytes(text.data(), std::ssize(text));
}

void broadcast_values(const Array& array) {
  const Array dense = array.contiguous();
  broadcast_bytes(dense.data(), dense.numel() * size_of(dense.dtype()));
  if (!array.is_contiguous()) kernel::copy(array, dense);
}

void broadcast_tensors(StateDict& tensors) {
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

MPI_Request start_sum(const Array& array) {
  if (array.numel() > INT_MAX) fail("DataParallel: MPI can't sum a tensor of ", array.numel(), " elements");
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, array.data(), static_cast<int>(array.numel()),
                 array.dtype() == DType::f32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM, communicator(), &request);
  return request;
}

}  // namespace gradus::distributed
