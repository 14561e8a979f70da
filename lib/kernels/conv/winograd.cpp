// Winograd's products, blocked for the cache and shared out among threads.
#include <gradus/lib/kernels/conv/winograd.hpp>

#include <gradus/lib/kernels/conv/direct.hpp>
#include <gradus/lib/kernels/conv/winograd_transforms.hpp>
#include <gradus/lib/kernels/loop.hpp>
#include <gradus/lib/kernels/matmul/partition.hpp>
#include <gradus/lib/kernels/matmul/product.hpp>
#include <gradus/lib/kernels/reduce.hpp>

namespace gradus::kernel::winograd {
namespace {

constexpr int64_t taps = 9;

int64_t planes_of(int64_t side) { return (side + 2) * (side + 2); }

Blocks blocks_of(const Shape& images, int64_t side) {
  return {side, ceil_div(images[1], side), ceil_div(images[2], side)};
}

// Planes with their memory.
struct OwnedPlanes {
  OwnedPlanes(int64_t side, int64_t rows, int64_t cols)
      : row_stride(unaliased_stride<float>(cols)),
        plane_stride(unaliased_stride<float>(rows * row_stride)),
        space(planes_of(side) * plane_stride) {}

  [[nodiscard]] Planes first(int64_t rows, int64_t cols) const {
    return {space.data(), rows, cols, row_stride, plane_stride};
  }

  int64_t row_stride, plane_stride;
  pool::Scratch<float> space;
};

using PixelTransform = void (*)(const Planes&, const BlockPixels&);

void transform_in_parallel(PixelTransform transform, const Planes& to, const BlockPixels& from) {
  parallel_ranges(to.rows, 2 * planes_of(from.blocks.side) * to.cols, [&](int64_t begin, int64_t end) {
    transform(to.row_range(begin, end - begin),
              {from.images, from.blocks, from.first_block + begin, from.padding});
  });
}

// Where the jobs go round evenly, each is one thread's and its transforms stay in that core's cache.
// Otherwise all threads work on each in turn.
template <class Job>
void run_jobs(int64_t count, int64_t work, const Job& job) {
  parallel_for(count, parts_of_each(count, threads_for(work)) == 1 ? work : 0, job);
}

struct Correlation {
  const Array &out, &in, &filters;  // filters: [in, 3, 3, out], a view of the weight
  bool flips;
  Size2 padding;
  const Epilogue<float>& epilogue;
  Blocks blocks;
  Transforms transforms = transforms_for(blocks.side);
  TileSize tile = tile_size<float>();

  // The output of `count` blocks from `first` on.
  void run(int64_t first, int64_t count) const {
    const int64_t ins = in.shape()[3], outs = out.shape()[3], panels = ceil_div(outs, tile.cols);
    const OwnedPlanes space(blocks.side, count, ins);
    const Planes inputs = space.first(count, ins);
    transform_in_parallel(transforms.input, inputs, {in, blocks, first, padding});

    const int64_t work = planes_of(blocks.side) * product_work(count, outs, ins);
    Axis rows{count, tile.rows, ceil_div(count, tuning::winograd_blocks)};
    rows.parts = std::min(rows.units(), rows.parts * parts_of_each(rows.parts * panels, product_parts(work)));
    parallel_for(rows.parts * panels, work, [&](int64_t piece) {
      const int64_t row = rows.start(piece / panels), col = piece % panels * tile.cols;
      run_panel(inputs.row_range(row, rows.length(piece / panels)), first + row, col,
                std::min(tile.cols, outs - col));
    });
  }

  // The filters are transformed as they are needed: all of them would take four times the weight's memory.
  void run_panel(const Planes& inputs, int64_t first, int64_t col, int64_t cols) const {
    const int64_t most = std::max(tuning::winograd_least_depth, tuning::winograd_filter_elements / tile.cols);
    const Axis depth{inputs.cols, 1, ceil_div(inputs.cols, most)};
    const OwnedPlanes filter_space(blocks.side, depth.longest(), cols),
        sum_space(blocks.side, inputs.rows, cols);
    const Planes sums = sum_space.first(inputs.rows, cols);
    for (int64_t part = 0; part < depth.parts; ++part) {
      const int64_t k = depth.start(part), count = depth.length(part);
      const Array by_tap = filters.narrow(0, k, count).narrow(3, col, cols).contiguous();
      const Planes right = filter_space.first(count, cols);
      transforms.filters(right, {by_tap.data<float>(), count * taps, cols}, flips);
      for (int64_t p = 0; p < planes_of(blocks.side); ++p) {
        multiply_tiles<float>(sums[p], LeftFactor<float>::of(inputs[p].col_range(k, count)),
                              {right[p].data, right.row_stride}, {.accumulate = part > 0});
      }
    }
    transforms.output({out, blocks, first, 0, col}, sums, epilogue.from_col(col).bias,
                      epilogue.activation == Activation::relu);
  }
};

struct WeightGradient {
  const Array &d_weight, &x, &dy;
  Size2 padding;
  Blocks blocks;
  Transforms transforms = transforms_for(blocks.side);
  TileSize tile = tile_size<float>();

  // Sums `count` blocks from `first` on into `sums` [in * 9, out], or into d_weight if `sums` is null.
  void run(int64_t first, int64_t count, const Matrix<float>& sums, bool accumulate) const {
    const int64_t ins = x.shape()[3], outs = dy.shape()[3], panels = ceil_div(outs, tile.cols);
    const OwnedPlanes input_space(blocks.side, count, ins), gradient_space(blocks.side, count, outs);
    const Planes inputs = input_space.first(count, ins), gradients = gradient_space.first(count, outs);
    transform_in_parallel(transforms.input, inputs, {x, blocks, first, padding});
    transform_in_parallel(transforms.output_gradient, gradients, {dy, blocks, first});

    const int64_t work = planes_of(blocks.side) * product_work(ins, outs, count);
    Axis rows{ins, tile.rows, ceil_div(ins, tuning::winograd_gradient_channels)};
    rows.parts = std::min(rows.units(), rows.parts * parts_of_each(rows.parts * panels, product_parts(work)));
    parallel_for(rows.parts * panels, work, [&](int64_t piece) {
      const int64_t row = rows.start(piece / panels), height = rows.length(piece / panels);
      const int64_t col = piece % panels * tile.cols, cols = std::min(tile.cols, outs - col);
      const OwnedPlanes space(blocks.side, height, cols);
      const Planes products = space.first(height, cols);
      for (int64_t p = 0; p < planes_of(blocks.side); ++p) {
        multiply_tiles<float>(products[p], LeftFactor<float>::of(inputs[p].col_range(row, height).t()),
                              {gradients[p].at(0, col), gradients.row_stride});
      }
      if (sums.data != nullptr) {
        return transforms.filter_gradient(sums.row_range(row * taps, height * taps).col_range(col, cols),
                                          products, accumulate);
      }
      const pool::Scratch<float> by_tap_space(height * taps * cols);
      const Matrix<float> by_tap{by_tap_space.data(), height * taps, cols},
          all{d_weight.data<float>(), outs, ins * taps};
      transforms.filter_gradient(by_tap, products, false);
      copy_matrix(all.row_range(col, cols).col_range(row * taps, height * taps), by_tap.t());
    });
  }
};

}  // namespace

int64_t best_side(const Shape& output, int64_t input_channels) {
  const auto ins = static_cast<double>(input_channels), outs = static_cast<double>(output[3]);
  const auto cost_of = [&](int64_t side) {
    const Blocks blocks = blocks_of(output, side);
    const auto count = static_cast<double>(output[0] * blocks.down * blocks.across);
    return planes_of(side) * ((count + tuning::winograd_filter_cost) * ins * outs +
                              tuning::winograd_image_cost * count * (ins + outs));
  };
  // The transforms would magnify bfloat16's rounding, so only the direct method gets its doubled speed.
  const double direct_speed =
      panel_format<float>(taps * input_channels, output[3]) == PanelFormat::plain ? 1 : 2;
  const double direct =
      taps * (output[0] * output[1] * output[2] + tuning::winograd_filter_cost) * ins * outs / direct_speed;
  if (std::min(cost_of(2), cost_of(4)) > tuning::winograd_margin * direct) return 0;
  return cost_of(2) <= cost_of(4) ? 2 : 4;
}

void correlate(int64_t side, const Array& out, const Array& in, const Array& weight, Filters filters,
               Size2 padding, const Epilogue<float>& epilogue) {
  const bool transposed = filters == Filters::transposed;
  const Array by_input = weight.permute(transposed ? Dims{0, 2, 3, 1} : Dims{1, 2, 3, 0});
  const Correlation correlation{out,
                                in,
                                by_input,
                                transposed,
                                transposed ? Size2{2 - padding.h, 2 - padding.w} : padding,
                                epilogue,
                                blocks_of(out.shape(), side)};
  const int64_t count = out.shape()[0] * correlation.blocks.down * correlation.blocks.across;
  const int64_t work = planes_of(side) * product_work(count, out.shape()[3], in.shape()[3]);

  // A job for each thread, as long as that leaves enough blocks to repay transforming the filters in each.
  const int64_t threads = product_parts(work);
  Axis jobs{count, tuning::tile_rows, round_up(ceil_div(count, tuning::winograd_blocks), threads)};
  if (3 * count < 2 * threads * tuning::winograd_blocks) jobs.parts = 1;
  run_jobs(jobs.parts, work, [&](int64_t job) { correlation.run(jobs.start(job), jobs.length(job)); });

  if (epilogue.activation != Activation::tanh) return;
  const Matrix<float> pixels{out.data<float>(), out.numel() / out.shape()[3], out.shape()[3]};
  parallel_ranges(pixels.rows, 8 * pixels.cols, [&](int64_t begin, int64_t end) {
    apply_epilogue<float>(pixels.row_range(begin, end - begin), nullptr, Activation::tanh);
  });
}

void correlate_for_weight(int64_t side, const Array& d_weight, const Array& x, const Array& dy,
                          Size2 padding) {
  const WeightGradient gradient{d_weight, x, dy, padding, blocks_of(dy.shape(), side)};
  const int64_t count = dy.shape()[0] * gradient.blocks.down * gradient.blocks.across;
  if (count <= tuning::winograd_gradient_blocks) return gradient.run(0, count, {}, false);

  const int64_t outs = dy.shape()[3], depth = x.shape()[3] * taps;
  const Axis batch{count, 1, gradient_ranges(count * side * side, d_weight.numel())};
  const Array partial({batch.parts, depth, outs}, DType::f32), total({depth, outs}, DType::f32);
  run_jobs(batch.parts, planes_of(side) * product_work(count, outs, x.shape()[3]), [&](int64_t range) {
    const Axis stages{batch.length(range), 1,
                      ceil_div(batch.length(range), tuning::winograd_gradient_blocks)};
    for (int64_t stage = 0; stage < stages.parts; ++stage) {
      gradient.run(batch.start(range) + stages.start(stage), stages.length(stage),
                   matrix<float>(partial, range * depth * outs), stage > 0);
    }
  });
  reduce(ReduceOp::sum, total, partial, {1, depth, outs});
  copy(d_weight.reshape({outs, depth}), total.transpose(0, 1));
}

}  // namespace gradus::kernel::winograd
