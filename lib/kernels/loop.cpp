// Turns broadcast and strided operands into contiguous rows for a kernel.
#include <gradus/lib/kernels/loop.hpp>

#include <gradus/lib/kernels/elementwise.hpp>
#include <gradus/lib/kernels/matmul/matrix.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <utility>

namespace gradus::kernel {
namespace {

constexpr int max_operands = max_inputs + 1;  // the output comes first
constexpr int64_t buffer_bytes = tuning::gather_buffer_bytes;

int64_t widest_element(const Array& out, Inputs inputs) {
  int64_t bytes = size_of(out.dtype());
  for (const Array* input : inputs) bytes = std::max(bytes, size_of(input->dtype()));
  return bytes;
}

// The operands' common index space, with at least two dimensions, cut into blocks of its last two.
class Blocks {
 public:
  Blocks(const Array& out, Inputs inputs, int64_t block_bytes) {
    add_operand(out, out.shape());
    for (const Array* input : inputs) add_operand(*input, out.shape());
    merge_dimensions(out);
    choose_block(block_bytes / widest_element(out, inputs));
  }

  [[nodiscard]] int operands() const { return operands_; }
  [[nodiscard]] DType dtype(int operand) const { return arrays_[operand]->dtype(); }
  /// As in x * x.
  [[nodiscard]] bool repeats_previous(int input) const {
    return input > 1 && arrays_[input] == arrays_[input - 1];
  }
  [[nodiscard]] int64_t count() const { return counts_.numel(); }

  using Block = std::array<Matrix<std::byte>, max_operands>;  // strides still count elements

  template <class Visit>
  void visit(int64_t begin, int64_t end, const Visit& visit) const {
    const int64_t col = shape_.size() - 1, row = col - 1;
    Shape index = counts_;
    for (int64_t dim = col, rest = begin; dim >= 0; rest /= counts_[dim--]) index[dim] = rest % counts_[dim];
    Block block;
    for (int64_t n = begin; n < end; ++n) {
      const int64_t rows = std::min(steps_[row], shape_[row] - index[row] * steps_[row]);
      const int64_t cols = std::min(steps_[col], shape_[col] - index[col] * steps_[col]);
      for (int i = 0; i < operands_; ++i) {
        int64_t offset = 0;
        for (int64_t dim = 0; dim <= col; ++dim) offset += index[dim] * steps_[dim] * strides_[i][dim];
        block[i] = {arrays_[i]->data() + offset * size_of(dtype(i)), rows, cols, strides_[i][row],
                    strides_[i][col]};
      }
      visit(block);
      for (int64_t dim = col; dim >= 0 && ++index[dim] == counts_[dim]; --dim) index[dim] = 0;
    }
  }

 private:
  void add_operand(const Array& array, const Shape& shape) {
    Strides& strides = strides_[operands_] = shape;
    for (int64_t dim = 0, own = array.rank() - shape.size(); dim < shape.size(); ++dim, ++own) {
      strides[dim] = own >= 0 && array.shape()[own] != 1 ? array.strides()[own] : 0;
    }
    arrays_[operands_++] = &array;
  }

  // Follows the output through memory, and merges dimensions that every operand steps through evenly.
  void merge_dimensions(const Array& out) {
    const std::array<Strides, max_operands> unmerged = std::exchange(strides_, {});
    for (const int64_t dim : out.memory_order()) {
      const int64_t size = out.shape()[dim];
      if (size == 1) continue;
      bool merges = !shape_.empty();
      for (int i = 0; merges && i < operands_; ++i) merges = strides_[i].back() == unmerged[i][dim] * size;
      if (!merges) {
        shape_.push_back(1);
        for (int i = 0; i < operands_; ++i) strides_[i].push_back(0);
      }
      shape_.back() *= size;
      for (int i = 0; i < operands_; ++i) strides_[i].back() = unmerged[i][dim];
    }
    while (shape_.size() < 2) {
      shape_ = shape_.inserted(0, 1);
      for (int i = 0; i < operands_; ++i) strides_[i] = strides_[i].inserted(0, 0);
    }
  }

  // If an input is contiguous along an outer dimension, makes that the blocks' row dimension.
  bool pair_with_transposed_input() {
    const int64_t col = shape_.size() - 1, row = col - 1;
    for (int i = 1; i < operands_; ++i) {
      const int64_t dim = std::find(strides_[i].begin(), strides_[i].end(), 1) - strides_[i].begin();
      if (dim >= col || strides_[i][col] == 0) continue;
      std::swap(shape_[dim], shape_[row]);
      for (int j = 0; j < operands_; ++j) std::swap(strides_[j][dim], strides_[j][row]);
      return true;
    }
    return false;
  }

  void choose_block(int64_t elements) {
    const int64_t col = shape_.size() - 1, row = col - 1;
    const bool transposes = pair_with_transposed_input();
    steps_ = counts_ = shape_;
    std::fill(steps_.begin(), steps_.end(), 1);
    steps_[col] = std::min(shape_[col], transposes ? tuning::transpose_block_cols : elements);
    steps_[row] = elements / steps_[col];
    for (int64_t dim = 0; dim <= col; ++dim) counts_[dim] = ceil_div(shape_[dim], steps_[dim]);
  }

  int operands_ = 0;
  std::array<const Array*, max_operands> arrays_{};
  std::array<Strides, max_operands> strides_;
  Shape shape_, steps_, counts_;
};

void copy_block(DType dtype, const Matrix<std::byte>& to, const Matrix<std::byte>& from) {
  with_type(dtype, [&]<class T>(T) {
    const auto typed = [](const Matrix<std::byte>& m) {
      return Matrix<T>{reinterpret_cast<T*>(m.data), m.rows, m.cols, m.row_stride, m.col_stride};
    };
    copy_matrix(typed(to), typed(from));
  });
}

bool is_one_row(const Matrix<std::byte>& block) {
  return block.has_dense_rows() && (block.rows == 1 || block.row_stride == block.cols);
}

// Rows with gaps between them are read where they are, if they are long enough to pay for a call each.
bool is_read_by_rows(const Matrix<std::byte>& block, DType dtype) {
  const int64_t enough =
      block.row_stride != 0 ? tuning::in_place_row_bytes : tuning::in_place_broadcast_row_bytes;
  return block.has_dense_rows() && block.cols * size_of(dtype) >= enough;
}

void map_blocks(RowKernel kernel, const Blocks& blocks, int64_t begin, int64_t end, Constants constants) {
  const pool::Scratch<std::byte> buffers(max_operands * buffer_bytes);
  Blocks::Block gathered{};  // a broadcast input is gathered only once
  blocks.visit(begin, end, [&](const Blocks::Block& block) {
    const int64_t rows = block[0].rows, cols = block[0].cols;
    std::array<std::byte*, max_operands> data{};
    std::array<int64_t, max_operands> row_bytes{};
    bool single_call = true;
    for (int i = 0; i < blocks.operands(); ++i) {
      const bool in_place = is_one_row(block[i]) || is_read_by_rows(block[i], blocks.dtype(i));
      single_call = single_call && (is_one_row(block[i]) || !in_place);
      data[i] = blocks.repeats_previous(i) ? data[i - 1]
                : in_place                 ? block[i].data
                                           : &buffers[i * buffer_bytes];
      row_bytes[i] = (in_place ? block[i].row_stride : cols) * size_of(blocks.dtype(i));
      if (i == 0 || in_place || blocks.repeats_previous(i)) continue;
      if (gathered[i].data == block[i].data && gathered[i].rows == rows && gathered[i].cols == cols) continue;
      gathered[i] = block[i];
      copy_block(blocks.dtype(i), {data[i], rows, cols}, block[i]);
    }
    for (int64_t row = 0; row < (single_call ? 1 : rows); ++row) {
      std::array<const void*, max_inputs> in{};
      for (int i = 0; i < max_inputs; ++i) in[i] = data[i + 1] + row * row_bytes[i + 1];
      kernel(single_call ? rows * cols : cols, data[0] + row * row_bytes[0], in.data(), constants);
    }
    if (data[0] != block[0].data) copy_block(blocks.dtype(0), block[0], {data[0], rows, cols});
  });
}

}  // namespace

void map_rows(RowKernel kernel, int cost, const Array& out, Inputs inputs, Constants constants) {
  if (out.numel() == 0) return;
  const int64_t widest = widest_element(out, inputs);
  const auto work_of = [widest](int64_t elements, int each) {
    return elements * each * std::max<int64_t>(widest, 2) / 4;
  };
  if (std::all_of(inputs.begin(), inputs.end(),
                  [&](const Array* input) { return same_flat_layout(out, *input); })) {
    constexpr int64_t grain = 64;  // elements: threads then write entire cache lines, in any type
    parallel_ranges(ceil_div(out.numel(), grain), work_of(grain, cost), [&](int64_t begin, int64_t end) {
      const int64_t first = begin * grain, count = std::min(end * grain, out.numel()) - first;
      std::array<const void*, max_inputs> in{};
      for (int i = 0; const Array* input : inputs) in[i++] = input->data() + first * size_of(input->dtype());
      kernel(count, out.data() + first * size_of(out.dtype()), in.data(), constants);
    });
    return;
  }
  const Blocks blocks(out, inputs, buffer_bytes);
  parallel_ranges(blocks.count(), work_of(out.numel() / blocks.count(), cost),
                  [&](int64_t begin, int64_t end) { map_blocks(kernel, blocks, begin, end, constants); });
}

void copy(const Array& to, const Array& from) {
  if (to.numel() == 0) return;
  if (to.dtype() == from.dtype() && !same_flat_layout(to, from)) {
    const Blocks blocks(to, {&from}, 4 * buffer_bytes);
    parallel_ranges(blocks.count(), 2 * to.numel() / blocks.count(), [&](int64_t begin, int64_t end) {
      blocks.visit(begin, end,
                   [&](const Blocks::Block& block) { copy_block(to.dtype(), block[0], block[1]); });
    });
    return;
  }
  map_rows(conversion(to.dtype(), from.dtype()), 1, to, {&from});
}

void fill(const Array& to, Scalar value) {
  with_type(to.dtype(), [&]<class T>(T) {
    T element = value.as<T>();
    if (!to.is_dense()) return copy(to, Array::borrow(&element, {}, {}, to.dtype()));
    parallel_ranges(to.numel(), 1, [&](int64_t begin, int64_t end) {
      copy_matrix<T>({to.data<T>() + begin, 1, end - begin}, {&element, 1, end - begin, 0, 0});
    });
  });
}

}  // namespace gradus::kernel
