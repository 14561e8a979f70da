// The block sizes and thresholds of matrix products. They were measured on Zen 5 (AVX-512) and Zen 3 (AVX2).
#pragma once

#include <cstdint>

namespace gradus::tuning {

/// Rows of the tile (BLIS's MR). Six rows of four vectors leave room in 32 registers for a row of the right
/// factor, and six of two in 16.
inline constexpr int tile_rows = 6;
/// Terms that the micro-kernel sums in one go (KC): the tile's rows of the left factor then fill a third of
/// the L1 cache. The one constant here that is part of every deep sum's rounding.
inline constexpr std::int64_t block_depth = 512;
/// Panels times their depth in a block of the right factor (NC / NR * KC). That is 128 KB with AVX2 and
/// 512 KB with AVX-512: at most half of those processors' L2 cache.
inline constexpr std::int64_t block_panel_rows = 2048;
/// Rows of the left factor that are packed at once (MC): 3 MB, a core's share of the L3 cache.
inline constexpr std::int64_t block_rows = 1536;

/// Bytes between rows at which they all compete for the same few cache sets.
inline constexpr std::int64_t aliasing_stride = 4096;
/// Rows of the left factor that repay packing a right factor that could be read in place, and the same when
/// its rows alias.
inline constexpr std::int64_t rows_to_repay_packing = 96, rows_to_repay_packing_aliased = 25;
/// More panels than this repay transposing a column-major left factor; more than one, if its columns alias.
inline constexpr std::int64_t unpacked_left_panels = 5;
/// Such a factor stays in the L1 cache as it is with up to this many columns, or bytes between them.
inline constexpr std::int64_t unpacked_left_depth = 64, unpacked_left_step = 128;
/// Rows that packing fetches ahead, since the processor doesn't see the next row of a wide matrix coming.
inline constexpr std::int64_t packing_prefetch_rows = 16;
/// A plain copy takes short rows in bands of this many, and fetches a band ahead.
inline constexpr std::int64_t copy_band_rows = 32;
/// Elements in a row below which a copy gains nothing from vectors, and bytes above which memcpy is quicker,
/// as it aligns its stores.
inline constexpr std::int64_t shortest_copied_row = 4, memcpy_row_bytes = 1024;
/// Vector multiply-adds that a core starts in a cycle.
inline constexpr std::int64_t fmas_per_cycle = 2;
/// Cycles to transpose one vector of a factor, and one of the result, which is also written out.
inline constexpr std::int64_t factor_transpose_cycles = 6, result_transpose_cycles = 8;

/// Multiplications up to which setting up the tile costs more than the arithmetic.
inline constexpr std::int64_t tiny_product = 256;
/// A result of at most this many rows or columns would leave most of the tile empty. Dot products take it if
/// they have enough terms to repay their sums across lanes.
inline constexpr std::int64_t dots_most_width = 4, dots_least_depth = 16;
/// Terms that dot products and the BLAS sum in one go, which keeps a long sum accurate.
inline constexpr std::int64_t long_block_depth = 16384;

/// The least rows, columns and depth for bfloat16. Rounding an element takes about a fifth of a cycle, and
/// each row or column that it meets saves a 64th. These two come from counting instructions, not from timing.
inline constexpr std::int64_t bfloat16_least_size = 32;
/// Rows of the left factor that are rounded at once: 96 KB at the usual depth.
inline constexpr std::int64_t bfloat16_band_rows = 96;

/// Elements that rounding fetches ahead: a few hundred cycles of its work.
inline constexpr std::int64_t rounding_prefetch_elements = 1024;

/// The smallest part of a result that keeps both multipliers busy: eight independent sums.
inline constexpr std::int64_t part_rows = 4, part_vectors = 2;
/// Cycles to fetch one element from another core or the L3 cache and pack it, at 8 bytes a cycle.
inline constexpr double fetch_cycles = 0.5;
/// Cycles that one more parallel region costs: 2 us.
inline constexpr double region_cycles = 8000;
/// Matrices for each thread from which a batch shares out evenly enough, to an eighth, without cutting them.
inline constexpr std::int64_t matrices_to_balance = 8;
/// The work (see parallel.hpp) of setting up one product of a batch.
inline constexpr std::int64_t product_call_work = 256;
/// The BLAS packs its factors anew for each part, so a part has this much work (160 cubed), and a product no
/// more parts than a large machine has cores.
inline constexpr std::int64_t blas_part_work = 1 << 19, blas_most_parts = 64;

}  // namespace gradus::tuning
