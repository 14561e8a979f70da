// Block sizes and crossovers of the general kernels. Those that cut a sum also decide its last bits.
#pragma once

#include <cstdint>

namespace gradus::tuning {

using std::int64_t;

// Elementwise loops.
inline constexpr int64_t gather_buffer_bytes =
    16384;  ///< For a strided operand; a few of them stay in L1 or L2.
inline constexpr int64_t transpose_block_cols =
    64;  ///< Elements; near square, so both sides use their cache lines.
inline constexpr int64_t in_place_row_bytes =
    256;  ///< From here a kernel call for each row beats gathering the rows.
inline constexpr int64_t in_place_broadcast_row_bytes = 1024;  ///< More, as one gather serves many blocks.

// Sums.
inline constexpr int64_t row_sum_vectors = 256;  ///< Added in the element type, before a double takes over.
inline constexpr int64_t reduce_row_chunk =
    8192;  ///< Elements in one partial result, which keeps sums accurate.
inline constexpr int64_t reduce_column_chunk = 128;  ///< The same in rows, for a reduction down columns.
inline constexpr int64_t reduce_column_strip =
    2048;  ///< Columns at a time, so that their results stay in L1.
inline constexpr int64_t reduce_row_band =
    16;  ///< Rows read together: few, so memory is read nearly in order.
inline constexpr int64_t norm_partial_sums =
    16;  ///< Ranges at most, as each has a row of sums to clear and add.
inline constexpr int64_t layer_norm_band = 8;  ///< Rows in each stage, so that their sums' latencies overlap.
inline constexpr int64_t batch_norm_band = 32;  ///< Rows summed in registers, before a double takes over.
inline constexpr int64_t column_strip =
    1024;  ///< Columns for a thread; with fewer, threads share cache lines.
inline constexpr int64_t softmax_min_columns = 12;          ///< Fewer leave the vectors too empty.
inline constexpr int64_t softmax_max_column_length = 1024;  ///< Elements that a plain sum adds accurately.

// Indexing and sorting.
inline constexpr int64_t prefetch_rows =
    12;  ///< How far ahead indexed rows are requested, to cover a cache miss.
inline constexpr int64_t counting_sort_length =
    64;  ///< Elements up to which n^2 branch-free comparisons win.
inline constexpr int64_t insertion_top_k =
    32;  ///< The largest k for which topk inserts into a sorted prefix.
inline constexpr int64_t partial_sort_ratio =
    24;  ///< n / k from which a heap beats a radix sort of everything.

// Layers.
inline constexpr int64_t attention_queries = 64;  ///< In a block, so that its scores stay in cache.
inline constexpr int64_t short_causal_keys =
    128;  ///< Up to here causal blocks are halved, to skip more keys.
inline constexpr int64_t private_weight_bytes =
    1 << 20;  ///< A recurrent weight that fits a thread's own cache.
inline constexpr int64_t recurrent_packing_rows =
    8;  ///< Steps times sequences from which packing the weight pays.
inline constexpr int64_t pad_block_elements = 65536;  ///< Padded at a time, so margins are filled from cache.

}  // namespace gradus::tuning
