// sort, argsort and topk: the kernel finds indices, and gather gives values and gradients.
#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/indexing.hpp>
#include <gradus/autograd/ops/sorting.hpp>
#include <gradus/lib/kernels/sort.hpp>

namespace gradus {
namespace {

/// The first `k` indices of the sorted order, or all of them.
Tensor leading_indices(const char* op, const Tensor& x, std::optional<int64_t> k, int64_t dim,
                       bool descending) {
  dim = wrap_dim(op, dim, x.shape());
  const int64_t size = x.dim() == 0 ? 1 : x.shape()[dim];
  if (k && (*k < 0 || *k > size)) {
    fail(op, ": expected k in [0, ", size, "] for dimension ", dim, " of shape ", x.shape(), ", got ", *k);
  }
  if (x.dim() == 0) return zeros({}, DType::i64);
  Tensor indices = empty(x.shape().with(dim, k.value_or(size)), DType::i64);
  kernel::argsort(indices.array(), x.array(), dim, descending);
  return indices;
}

}  // namespace

Tensor argsort(const Tensor& x, int64_t dim, bool descending) {
  return leading_indices("argsort", x, {}, dim, descending);
}

ValuesAndIndices sort(const Tensor& x, int64_t dim, bool descending) {
  const Tensor indices = leading_indices("sort", x, {}, dim, descending);
  return {gather(x, dim, indices), indices};
}

ValuesAndIndices topk(const Tensor& x, int64_t k, int64_t dim, bool largest) {
  const Tensor indices = leading_indices("topk", x, k, dim, largest);
  return {gather(x, dim, indices), indices};
}

}  // namespace gradus
