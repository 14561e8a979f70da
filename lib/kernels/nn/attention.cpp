// Attention on the register tile, a block of queries at a time.
#include <gradus/lib/kernels/nn/attention.hpp>

#include <gradus/lib/kernels/loop.hpp>
#include <gradus/lib/kernels/matmul/product.hpp>
#include <gradus/lib/kernels/nn/dropout.hpp>
#include <gradus/lib/kernels/reduce.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <bit>

#include <gradus/lib/kernels/simd/target.hpp>
#define HWY_TARGET_INCLUDE <gradus/lib/kernels/nn/attention.cpp>
#include <hwy/foreach_target.h>

#include <gradus/lib/kernels/simd/math.hpp>

// A head is worked on a block of queries at a time. Its scores are kept as [keys, queries], so that each lane
// follows one query and softmax needs no sum across lanes. Their rows are padded to whole vectors.
HWY_BEFORE_NAMESPACE();
namespace gradus::kernel::HWY_NAMESPACE {

// Softmax down the columns. Column j sees only the first `visible_to_first + j` keys.
template <class T>
void scores_to_weights(const Matrix<T>& scores, const T* mask, T scale, int64_t visible_to_first) {
  const int64_t stride = scores.row_stride;
  for (int64_t col = 0; col < scores.cols; col += lanes<T>) {
    T* column = scores.data + col;
    const int64_t visible_to_all = visible_to_first + col,
                  keys = std::min(scores.rows, visible_to_all + lanes<T> - 1);
    Vec<T> top = -infinity<T>, total;
    for (int64_t key = 0; key < keys; ++key) {
      Vec<T> score = load(column + key * stride) * scale;
      if (mask != nullptr) score += load(mask + col + key * stride);
      if (key >= visible_to_all)
        score = select(Partial<T>{0, key - visible_to_all + 1}.mask(), -infinity<T>, score);
      store(column + key * stride, score);
      top = hn::Max(top.raw, score.raw);  // a NaN reaches the result through its own score
    }
    top = select(equal(top, -infinity<T>), 0, top);
    for (int64_t key = 0; key < keys; ++key) {
      const Vec<T> e = exp_of_negative(load(column + key * stride) - top);
      store(column + key * stride, e);
      total += e;
    }
    const Vec<T> inverse = select(equal(total, 0), 0, 1 / total);
    for (int64_t key = 0; key < keys; ++key)
      store(column + key * stride, load(column + key * stride) * inverse);
    for (int64_t key = keys; key < scores.rows; ++key) store(column + key * stride, 0);
  }
}

// Turns the gradient of the weights into that of the scores, in place.
template <class T>
void weights_gradient(const Matrix<T>& gradient, const T* weights, T scale) {
  const int64_t stride = gradient.row_stride, end = gradient.rows * stride;
  T* g = gradient.data;
  for (int64_t col = 0; col < gradient.cols; col += lanes<T>) {
    Vec<T> mean;
    for (int64_t i = col; i < end; i += stride) mean += load(g + i) * load(weights + i);
    for (int64_t i = col; i < end; i += stride)
      store(g + i, (load(g + i) - mean) * load(weights + i) * scale);
  }
}

GRADUS_EXPORT_REAL(scores_to_weights)
GRADUS_EXPORT_REAL(weights_gradient)

}  // namespace gradus::kernel::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace gradus::kernel {

HWY_EXPORT(scores_to_weights_versions);
HWY_EXPORT(weights_gradient_versions);

namespace {

// How the queries are cut into blocks, and how few heads make many pieces: each head's blocks are dealt out
// to `parts` parts. The shape alone decides, because the parts' gradients are partial sums.
struct QueryBlocks {
  QueryBlocks(const Attention& a, int64_t least_in_part) {
    const int64_t row = a.query.rank() - 2, queries = a.query.shape()[row], keys = a.key.shape()[row];
    heads = a.query.shape().sub(0, row).numel();
    size = std::min(tuning::attention_queries / (a.is_causal && keys <= tuning::short_causal_keys ? 2 : 1),
                    queries);
    count = ceil_div(queries, size);
    const auto wanted =
        static_cast<int64_t>(std::bit_ceil<std::uint64_t>(ceil_div(tuning::attention_pieces, heads)));
    parts = std::clamp<int64_t>(count / least_in_part, 1, wanted);
    part_work = product_work(queries, keys, 2 * a.key.shape().back() + 32) / parts;
  }

  // Calls `body(first query)` for a part's blocks, from the last to the first. They are dealt there and back,
  // which gives the parts equal work under a causal mask too.
  template <class Body>
  void of_part(int64_t part, const Body& body) const {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t turn = i % (2 * parts);
      if (std::min(turn, 2 * parts - 1 - turn) == part) body((count - 1 - i) * size);
    }
  }

  int64_t heads, size, count, parts, part_work;
};

// One thread's working space, and the steps that the forward and the backward pass share.
template <class T>
class AttentionHead {
 public:
  AttentionHead(const Attention& attention, const QueryBlocks& blocks)
      : a_(attention),
        blocks_(blocks),
        queries_(matrix<T>(a_.query).rows),
        keys_(matrix<T>(a_.key).rows),
        block_(blocks.size),
        stride_(round_up(block_, 16)),  // the widest target's, so that dropout is the same on all
        scratch_(buffer_count * keys_ * stride_),
        transposed_(widest(), block_),
        block_rows_(block_, widest()),
        key_rows_(keys_, widest()) {}

  void forward(int64_t head, int64_t part, const Array& out) const {
    const RightFactor<T> values = visible_rows(a_.value, head);
    blocks_.of_part(part, [&](int64_t first) {
      const Matrix<T> weights = dropped(weights_of(head, first), head, first, for_dropped);
      multiply_tiles(head_of(out, head).row_range(first, weights.cols), LeftFactor<T>::of(weights.t()),
                     values);
    });
  }

  // `d_key` and `d_value` get the terms of this part alone.
  void backward(int64_t head, int64_t part, const Array& d_query, const Array& d_key, const Array& d_value,
                const Array& d_out) const {
    const RightFactor<T> keys = visible_rows(a_.key, head);
    // The last block sees the most keys, so going backwards it can write and the others add.
    int64_t written = 0;
    blocks_.of_part(part, [&](int64_t first) {
      const Matrix<T> weights = weights_of(head, first);
      const int64_t visible = weights.rows, count = weights.cols;
      const Epilogue<T> add{.accumulate = written > 0};
      written = std::max(written, visible);
      const Matrix<T> g = head_of(d_out, head).row_range(first, count),
                      d_scores = buffer(for_gradient, visible, count);
      multiply_tiles(head_of(d_value, head).row_range(0, visible),
                     LeftFactor<T>::of(dropped(weights, head, first, for_dropped)),
                     block_rows_.view_or_pack(g), add);
      multiply_tiles(padded(d_scores), LeftFactor<T>::of(head_of(a_.value, head)), transposed_.pack(g.t()));
      dropped(d_scores, head, first, for_gradient);
      GRADUS_DISPATCH_REAL(weights_gradient, T)(d_scores, weights.data, static_cast<T>(a_.scale));
      multiply_tiles(head_of(d_query, head).row_range(first, count), LeftFactor<T>::of(d_scores.t()), keys);
      multiply_tiles(head_of(d_key, head).row_range(0, visible), LeftFactor<T>::of(d_scores),
                     block_rows_.view_or_pack(head_of(a_.query, head).row_range(first, count)), add);
    });
    for (const Matrix<T>& gradient : {head_of(d_key, head), head_of(d_value, head)}) {
      for (int64_t key = written; key < keys_; ++key) std::fill_n(gradient.at(key), gradient.cols, T{});
    }
  }

 private:
  enum Buffer : std::uint8_t { for_scores, for_dropped, for_gradient, for_mask, buffer_count };

  static Matrix<T> head_of(const Array& array, int64_t head) {
    return matrix<T>(array, batch_offset(array, head));
  }
  static Matrix<T> padded(const Matrix<T>& m) {
    return m.col_range(0, round_up(m.cols, tile_size<T>().lanes));
  }
  [[nodiscard]] int64_t widest() const { return std::max(a_.query.shape().back(), a_.value.shape().back()); }
  [[nodiscard]] Matrix<T> buffer(Buffer number, int64_t rows, int64_t cols) const {
    return {scratch_.data() + number * keys_ * stride_, rows, cols, stride_};
  }

  // Of the keys or the values. A row that no query sees is left out, or it could be paired with one in
  // bfloat16.
  [[nodiscard]] RightFactor<T> visible_rows(const Array& array, int64_t head) const {
    return key_rows_.view_or_pack(
        head_of(array, head).row_range(0, a_.is_causal ? std::min(keys_, queries_) : keys_));
  }

  // [the keys that the block sees, its queries]
  [[nodiscard]] Matrix<T> weights_of(int64_t head, int64_t first) const {
    const int64_t count = std::min(block_, queries_ - first),
                  visible = a_.is_causal ? std::min(keys_, first + count) : keys_;
    const Matrix<T> scores = buffer(for_scores, visible, count), mask = buffer(for_mask, visible, count);
    multiply_tiles(padded(scores), LeftFactor<T>::of(head_of(a_.key, head)),
                   transposed_.pack(head_of(a_.query, head).row_range(first, count).t()));
    if (a_.mask.defined()) {
      if (count < stride_) std::fill_n(mask.data, visible * stride_, T{});
      copy_matrix(mask, head_of(a_.mask, head).row_range(first, count).col_range(0, visible).t());
    }
    GRADUS_DISPATCH_REAL(scores_to_weights, T)
    (scores, a_.mask.defined() ? mask.data : nullptr, static_cast<T>(a_.scale),
     a_.is_causal ? first + 1 : keys_);
    return scores;
  }

  // `m` after this block's dropout, in buffer `to` if there is any.
  Matrix<T> dropped(const Matrix<T>& m, int64_t head, int64_t first, Buffer to) const {
    if (a_.dropout_p == 0) return m;
    const Matrix<T> result = buffer(to, m.rows, m.cols);
    const auto flat = [](const Matrix<T>& x) {
      return Array::borrow(x.data, {x.rows * x.row_stride}, {1}, dtype_of<T>);
    };
    dropout(flat(result), flat(m), a_.dropout_p, Generator(a_.generator.peek(head * queries_ + first)));
    return result;
  }

  const Attention& a_;
  const QueryBlocks& blocks_;
  int64_t queries_, keys_, block_, stride_;
  pool::Scratch<T> scratch_;
  Panels<T> transposed_, block_rows_, key_rows_;
};

template <class Body>
void for_parts(const Attention& a, const QueryBlocks& blocks, const Body& body) {
  parallel_ranges(blocks.heads * blocks.parts, blocks.part_work, [&](int64_t begin, int64_t end) {
    with_real_type(a.query.dtype(), [&]<class T>(T) {
      const AttentionHead<T> worker(a, blocks);
      for (int64_t piece = begin; piece < end; ++piece)
        body(worker, piece / blocks.parts, piece % blocks.parts);
    });
  });
}

}  // namespace

void attend(const Attention& attention, const Array& out) {
  for_parts(attention, {attention, attention.is_causal ? 2 : 1},
            [&](const auto& worker, int64_t head, int64_t part) { worker.forward(head, part, out); });
}

void attend_gradient(const Attention& attention, const Array& d_query, const Array& d_key,
                     const Array& d_value, const Array& d_out) {
  const QueryBlocks blocks(attention, 2);  // a single block would not repay its partial sums
  const auto room_for = [&](const Array& total) {
    return blocks.parts == 1 ? total : Array({blocks.parts, total.numel()}, total.dtype());
  };
  const Array key_terms = room_for(d_key), value_terms = room_for(d_value);
  for_parts(attention, blocks, [&](const auto& worker, int64_t head, int64_t part) {
    worker.backward(head, part, d_query, key_terms.view(d_key.shape(), d_key.strides(), part * d_key.numel()),
                    value_terms.view(d_value.shape(), d_value.strides(), part * d_value.numel()), d_out);
  });
  if (blocks.parts == 1) return;
  reduce(ReduceOp::sum, d_key.view({d_key.numel()}, {1}), key_terms, {1, d_key.numel()});
  reduce(ReduceOp::sum, d_value.view({d_value.numel()}, {1}), value_terms, {1, d_value.numel()});
}

}  // namespace gradus::kernel
#endif
