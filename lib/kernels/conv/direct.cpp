// Direct convolution and its weight's gradient, shared out by rows of pixels and by channels.
#include <gradus/lib/kernels/conv/direct.hpp>

#include <gradus/lib/kernels/conv/depthwise.hpp>
#include <gradus/lib/kernels/loop.hpp>
#include <gradus/lib/kernels/matmul/partition.hpp>
#include <gradus/lib/kernels/matmul/product.hpp>
#include <gradus/lib/kernels/reduce.hpp>

namespace gradus::kernel {
namespace {

struct Groups {
  int64_t count, ins, outs;

  [[nodiscard]] bool is_depthwise() const { return count > 1 && ins == 1 && outs == 1; }
  /// The output channels, which may be cut between groups or, if there is one, between panels.
  [[nodiscard]] Axis channels(const TileSize& tile) const {
    return {count * outs, count == 1 || is_depthwise() ? tile.cols : outs};
  }
  /// A depthwise convolution loads a vector for each multiply-add, which the tile does not.
  [[nodiscard]] int64_t work(int64_t pixels, int64_t taps) const {
    return product_work(pixels, count * outs, taps * (is_depthwise() ? 4 : ins));
  }
};

// Some output channels: `cols` of them from `col` on, in each of `groups` groups from `group` on.
struct ChannelRange {
  int64_t group, groups, col, cols;
};

// Calls body(range, the patches of its input channels) for output channels [begin, end).
template <class T, class Body>
void for_channel_ranges(const Groups& g, int64_t begin, int64_t end, const Array& input, const Taps& down,
                        const Taps& across, const Body& body) {
  if (g.count == 1)
    return body(ChannelRange{0, 1, begin, end - begin}, Patches<T>(input, 0, g.ins, down, across, g.ins));
  const int64_t at_once = std::clamp<int64_t>(tuning::depthwise_channels / g.ins, 1, g.count);
  for (int64_t group = begin / g.outs; group < end / g.outs; group += at_once) {
    const int64_t groups = std::min(at_once, end / g.outs - group);
    body(ChannelRange{group, groups, 0, g.outs},
         Patches<T>(input, group * g.ins, groups * g.ins, down, across, at_once * g.ins));
  }
}

template <class T>
T* first_pixel(const Array& images, const typename Patches<T>::Chunk& chunk) {
  return images.data<T>() + chunk.image * images.strides()[0] + chunk.row * images.strides()[1];
}

// Output rows [begin, end) of the channels that `out`, `filters` and `patches` have been narrowed to.
template <class T>
void correlate_rows(const Array& out, const Patches<T>& patches, const Array& filters, int64_t begin,
                    int64_t end, const Epilogue<T>& epilogue, PanelFormat format) {
  const Groups g{filters.shape()[0], filters.shape()[3], filters.shape()[4]};
  const pool::Vector<int64_t> pixels = patches.pixel_offsets();
  const pool::Vector<int64_t> places = patches.offsets(out.strides()[0], out.strides()[1], out.strides()[2]);
  pool::Vector<int64_t> taps = patches.tap_offsets();
  const int64_t depth = std::ssize(taps) * g.ins;

  // Taps that are neighbours in memory are one segment of the left factor.
  const int64_t width = filters.shape()[2];
  const int64_t run = g.count == 1 && width > 1 && taps[1] - taps[0] == g.ins ? width : 1;
  for (std::size_t i = 0; i < taps.size() / run; ++i) taps[i] = taps[i * run];
  taps.resize(taps.size() / run);

  const int64_t block = std::min(g.outs, tile_size<T>().block_cols(depth)), blocks = ceil_div(g.outs, block);
  const Panels<T> panels(depth, block, g.count * blocks, format);
  pool::Vector<RightFactor<T>> packed(g.count * blocks);
  for (int64_t i = 0; i < std::ssize(packed); ++i) {
    const int64_t col = i % blocks * block, cols = std::min(block, g.outs - col);
    const Array matrix = filters.select(0, i / blocks).narrow(3, col, cols).contiguous();
    packed[i] = panels.pack({matrix.data<T>(), depth, cols}, i);
  }

  patches.for_each_chunk(begin, end, [&](const auto& chunk, const T* padded) {
    for (int64_t i = 0; i < std::ssize(packed); ++i) {
      const int64_t group = i / blocks, col = i % blocks * block, channel = group * g.outs + col;
      multiply_tiles<T>({first_pixel<T>(out, chunk) + channel, chunk.pixels, std::min(block, g.outs - col)},
                        {.data = padded + group * g.ins,
                         .row_offsets = pixels.data(),
                         .depth = run * g.ins,
                         .segments = taps},
                        packed[i], epilogue.from_col(channel), places.data());
    }
  });
}

// The same with one filter for each channel.
template <class T>
void depthwise_rows(const Array& out, const Patches<T>& patches, const Array& filters, int64_t begin,
                    int64_t end, const Epilogue<T>& epilogue) {
  const pool::Vector<int64_t> pixels = patches.pixel_offsets(), taps = patches.tap_offsets();
  const pool::Vector<int64_t> places = patches.offsets(out.strides()[0], out.strides()[1], out.strides()[2]);
  const Array by_tap = filters.permute({1, 2, 3, 4, 0}).contiguous();
  patches.for_each_chunk(begin, end, [&](const auto& chunk, const T* padded) {
    depthwise<T>(first_pixel<T>(out, chunk), places.data(),
                 {padded, std::span(pixels).first(chunk.pixels), taps, patches.channels()}, by_tap.data<T>(),
                 epilogue);
  });
}

// One piece of a weight's gradient: some of its rows and channels, summed over some rows of pixels. `sums`
// has a row for each input channel and tap, and a last one for the bias.
template <class T>
struct GradientPiece {
  Groups g;
  Matrix<T> sums;
  int64_t first_row, rows, begin, end;
  bool sums_bias;

  // The roles are swapped: a row of the product is a tap and a channel, and its sum runs over the pixels.
  void add(const ChannelRange& range, const Patches<T>& patches, const Array& dy, const Taps& across) const {
    const pool::Vector<int64_t> pixels = patches.pixel_offsets(), taps = patches.tap_offsets();
    pool::Vector<int64_t> sources(rows), targets(rows), pixel_rows(pixels.size() / across.outputs);
    for (int64_t i = 0; i < rows; ++i) {
      const int64_t tap = (first_row + i) / g.ins, in = (first_row + i) % g.ins;
      sources[i] = taps[tap] + in;
      targets[i] = (in * std::ssize(taps) + tap) * sums.row_stride;
    }
    for (std::size_t i = 0; i < pixel_rows.size(); ++i) pixel_rows[i] = pixels[i * across.outputs];
    const int64_t channel = range.group * g.outs + range.col, channels = range.groups * range.cols;
    const int64_t most_terms = std::min(std::ssize(pixels), tuning::gradient_terms);
    const Panels<T> panels(g.is_depthwise() ? 1 : most_terms, range.cols, 1,
                           panel_format<T>(most_terms, g.outs));
    const pool::Scratch<T> column_sums(channels);

    // `right` is dy for entire rows of pixels, or for a part of one long row that starts at `padded`.
    bool accumulate = false;
    const auto add_terms = [&](const T* padded, const Matrix<T>& right) {
      if (g.is_depthwise()) {
        depthwise_for_weight<T>(sums.at(0, channel), targets.data(),
                                {padded, std::span(pixels).first(right.rows), taps, channels}, right,
                                accumulate);
      }
      const int64_t width = std::min(across.outputs, right.rows);
      for (int64_t group = 0; !g.is_depthwise() && group < range.groups; ++group) {
        multiply_tiles<T>({sums.at(0, channel + group * g.outs), rows, range.cols},
                          {padded + group * g.ins, 0, sources.data(), width, across.step * patches.channels(),
                           std::span(pixel_rows).first(right.rows / width)},
                          panels.view_or_pack(right.col_range(group * g.outs, range.cols)),
                          {.accumulate = accumulate}, targets.data());
      }
      if (sums_bias) {
        reduce_columns(ReduceOp::sum, column_sums.data(), right);
        T* bias = sums.at(sums.rows - 1, channel);
        for (int64_t c = 0; c < channels; ++c) bias[c] = column_sums[c] + (accumulate ? bias[c] : T{});
      }
      accumulate = true;
    };
    patches.for_each_chunk(begin, end, [&](const auto& chunk, const T* padded) {
      const Matrix<T> right{first_pixel<T>(dy, chunk) + channel, chunk.pixels, channels, sums.cols};
      for (int64_t first = 0; first < chunk.pixels; first += most_terms)
        add_terms(padded + pixels[first], right.row_range(first, std::min(most_terms, chunk.pixels - first)));
    });
  }
};

}  // namespace

template <class T>
void correlate(const Array& out, const Array& input, const Taps& down, const Taps& across,
               const Array& filters, const Epilogue<T>& epilogue) {
  const Groups g{filters.shape()[0], filters.shape()[3], filters.shape()[4]};
  const int64_t width = across.outputs, pixels = out.shape()[0] * down.outputs * width;
  const int64_t taps = down.count * across.count, work = g.work(pixels, taps);
  const TileSize tile = tile_size<T>();
  const Partition parts = partition({{pixels, width}, g.channels(tile), {taps * g.ins, taps * g.ins}},
                                    {.most_parts = product_parts(work), .lanes = tile.lanes});
  parallel_for(parts.size(), work, [&](int64_t piece) {
    const int64_t row = piece / parts.cols.parts, col = piece % parts.cols.parts;
    const auto run = [&](const ChannelRange& range, const Patches<T>& patches) {
      const int64_t channel = range.group * g.outs + range.col;
      const Array outputs = out.narrow(3, channel, range.groups * range.cols);
      const Array used = filters.narrow(0, range.group, range.groups).narrow(4, range.col, range.cols);
      const int64_t begin = parts.rows.start(row) / width, end = parts.rows.start(row + 1) / width;
      if (g.is_depthwise())
        return depthwise_rows(outputs, patches, used, begin, end, epilogue.from_col(channel));
      correlate_rows(outputs, patches, used, begin, end, epilogue.from_col(channel),
                     panel_format<T>(taps * g.ins, g.outs));
    };
    for_channel_ranges<T>(g, parts.cols.start(col), parts.cols.start(col + 1), input, down, across, run);
  });
}

template <class T>
void correlate_for_weight(const Array& d_weight, const Array& d_bias, const Array& x, const Array& dy,
                          const Taps& down, const Taps& across) {
  const int64_t channels = dy.shape()[3], ins = d_weight.shape()[1], groups = x.shape()[3] / ins;
  const Groups g{groups, ins, channels / groups};
  const int64_t pixel_rows = dy.shape()[0] * down.outputs, pixels = pixel_rows * across.outputs;
  const int64_t taps = down.count * across.count, depth = taps * ins, work = g.work(pixels, taps);

  const Axis batch{pixel_rows, 1, std::min(pixel_rows, gradient_ranges(pixels, d_weight.numel()))};
  const TileSize tile = tile_size<T>();
  const int64_t terms = pixels / batch.parts;
  const Partition parts =
      partition({{depth, g.is_depthwise() ? depth : tile.rows}, g.channels(tile), {terms, terms}},
                {.most_parts = parts_of_each(batch.parts, product_parts(work)), .lanes = tile.lanes});
  const int64_t rows = depth + (d_bias.defined() ? 1 : 0);
  const Array partial({batch.parts, rows, channels}, dtype_of<T>);
  parallel_for(batch.parts * parts.size(), work, [&](int64_t i) {
    const int64_t range = i / parts.size(), row = i % parts.size() / parts.cols.parts,
                  col = i % parts.cols.parts;
    const GradientPiece<T> piece{g,
                                 matrix<T>(partial, range * rows * channels),
                                 parts.rows.start(row),
                                 parts.rows.length(row),
                                 batch.start(range),
                                 batch.start(range + 1),
                                 d_bias.defined() && row == 0};
    for_channel_ranges<T>(g, parts.cols.start(col), parts.cols.start(col + 1), x, down, across,
                          [&](const ChannelRange& r, const Patches<T>& p) { piece.add(r, p, dy, across); });
  });

  const Array total = batch.parts == 1 ? partial.select(0, 0) : Array({rows, channels}, dtype_of<T>);
  if (batch.parts > 1) reduce(ReduceOp::sum, total, partial, {1, rows, channels});
  copy(d_weight.reshape({channels, depth}), total.narrow(0, 0, depth).transpose(0, 1));
  if (d_bias.defined()) copy(d_bias, total.select(0, depth));
}

template decltype(correlate<float>) correlate;
template decltype(correlate<double>) correlate;
template decltype(correlate_for_weight<float>) correlate_for_weight<float>;
template decltype(correlate_for_weight<double>) correlate_for_weight<double>;

}  // namespace gradus::kernel
