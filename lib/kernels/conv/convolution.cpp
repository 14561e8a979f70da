#include <gradus/lib/kernels/conv/convolution.hpp>

#include <gradus/lib/kernels/conv/depthwise.hpp>
#include <gradus/lib/kernels/conv/patches.hpp>
#include <gradus/lib/kernels/loop.hpp>
#include <gradus/lib/kernels/matmul/product.hpp>
#include <gradus/lib/kernels/reduce.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <functional>
#include <numeric>

namespace gradus::kernel {
namespace {

// [out, C / groups, kh, kw] as [groups, out / groups, C / groups, kh, kw].
Array by_group(const Array& weight, int64_t groups) {
  return weight.view(weight.shape().with(0, weight.shape()[0] / groups).inserted(0, groups),
                     weight.strides().inserted(0, weight.strides()[0] * (weight.shape()[0] / groups)));
}

// Runs body(chunk, padded input) on chunks [begin, end).
template <class T, class Body>
void for_chunks(const Patches<T>& patches, int64_t begin, int64_t end, const Body& body) {
  const pool::Scratch<T> padded(patches.buffer_size());
  std::fill_n(padded.data(), patches.buffer_size(), T{});
  for (int64_t index = begin; index < end; ++index) {
    const typename Patches<T>::Chunk chunk = patches.chunk(index);
    patches.load(chunk, padded.data());
    body(chunk, padded.data());
  }
}

// out[pixel] = the sum over taps and channels of the input's patch times `filters` [groups, taps down, taps
// across, in, out]. `out` may be every n-th pixel of an image.
template <class T>
void correlate(const Array& out, const Array& input, const Taps& down, const Taps& across,
               const Array& filters, const Epilogue<T>& epilogue) {
  const int64_t groups = filters.shape()[0], ins = filters.shape()[3], outs = filters.shape()[4];
  const int64_t depth = down.count * across.count * ins;
  const Patches<T> patches(input, down, across);
  const pool::Vector<int64_t> pixels = patches.pixel_offsets();
  const pool::Vector<int64_t> places = patches.offsets(out.strides()[0], out.strides()[1], out.strides()[2]);
  pool::Vector<int64_t> taps = patches.tap_offsets();
  const Ranges ranges(patches.chunks(), product_work(patches.most_pixels(), groups * outs, depth), 16);
  const auto for_all_chunks = [&](const auto& body) {
    ranges.run([&](int64_t, int64_t begin, int64_t end) { for_chunks(patches, begin, end, body); });
  };
  const auto corner = [&](const auto& chunk) {
    return out.data<T>() + chunk.image * out.strides()[0] + chunk.row * out.strides()[1];
  };

  if (groups > 1 && ins == 1 && outs == 1) {
    const Array rows = filters.permute({1, 2, 3, 4, 0}).contiguous();
    for_all_chunks([&](const auto& chunk, const T* padded) {
      depthwise<T>(corner(chunk), places.data(),
                   {padded, std::span(pixels).first(chunk.pixels), taps, groups}, rows.data<T>(), epilogue);
    });
    return;
  }

  const Array matrices = filters.contiguous();
  const Panels<T> panels(depth, outs, groups);
  pool::Vector<RightFactor<T>> packed(groups);
  for (int64_t g = 0; g < groups; ++g)
    packed[g] = panels.pack({matrices.data<T>() + g * depth * outs, depth, outs}, g);
  // Neighbouring taps are one run in memory.
  const int64_t run = groups == 1 && across.spacing == 1 ? across.count : 1;
  for (std::size_t i = 0; i < taps.size() / run; ++i) taps[i] = taps[i * run];
  taps.resize(taps.size() / run);

  for_all_chunks([&](const auto& chunk, const T* padded) {
    for (int64_t g = 0; g < groups; ++g) {
      multiply_tiles<T>(
          {corner(chunk) + g * outs, chunk.pixels, outs},
          {.data = padded + g * ins, .row_offsets = pixels.data(), .depth = run * ins, .segments = taps},
          packed[g], epilogue.from_col(g * outs), places.data());
    }
  });
}

Taps taps_down(const Window& w, int64_t outputs) {
  return {outputs, w.stride.h, -w.padding.h, w.dilation.h, w.size.h};
}
Taps taps_across(const Window& w, int64_t outputs) {
  return {outputs, w.stride.w, -w.padding.w, w.dilation.w, w.size.w};
}

// In a transposed convolution, the places phase, phase + stride, ... of an axis all receive from the same few
// kernel taps, as an ordinary convolution of stride 1 would.
struct Phase {
  Phase(const Taps& forward, int64_t phase, int64_t size)
      : period(forward.step / std::gcd(forward.step, forward.spacing)) {
    const auto distance = [&](int64_t tap) { return phase - forward.first - tap * forward.spacing; };
    while (first_tap < forward.count && distance(first_tap) % forward.step != 0) ++first_tap;
    taps = {.outputs = ceil_div(size - phase, forward.step),
            .step = 1,
            .first = distance(first_tap) / forward.step,
            .spacing = -period * forward.spacing / forward.step,
            .count = ceil_div(forward.count - first_tap, period)};
  }

  int64_t first_tap = 0, period;
  Taps taps{};
};

// Where no tap reaches, a result is its bias alone.
void fill_with_bias(const Array& out, const Array& bias) { bias.defined() ? copy(out, bias) : fill(out, 0); }

template <class T>
void weight_gradient(const Convolution& convolution, const Array& d_weight, const Array& d_bias,
                     const Array& x, const Array& dy) {
  const Window& window = convolution.window;
  const int64_t groups = convolution.groups, channels = dy.shape()[3], outs = channels / groups;
  const int64_t ins = d_weight.shape()[1], width = dy.shape()[2], depth = window.size.h * window.size.w * ins;
  const Patches<T> patches(x, taps_down(window, dy.shape()[1]), taps_across(window, width));
  const pool::Vector<int64_t> pixels = patches.pixel_offsets(), taps = patches.tap_offsets();
  // The roles are swapped: a row of the result is a tap and a channel, and the sum runs over rows of pixels.
  pool::Vector<int64_t> sources(depth), pixel_rows(pixels.size() / width);
  for (int64_t i = 0; i < depth; ++i) sources[i] = taps[i / ins] + i % ins;
  for (std::size_t i = 0; i < pixel_rows.size(); ++i) pixel_rows[i] = pixels[i * width];

  // Each range sums into a matrix of its own, whose last row is for the bias.
  const Ranges ranges(patches.chunks(), product_work(depth, channels, patches.most_pixels()),
                      std::clamp<int64_t>((1 << 17) / (depth * channels), 2, 16));
  const auto add_chunk = [&](const Matrix<T>& sums, const auto& chunk, const T* padded) {
    const Matrix<T> g{dy.data<T>() + chunk.image * dy.strides()[0] + chunk.row * width * channels,
                      chunk.pixels, channels};
    if (groups > 1 && ins == 1 && outs == 1) {
      depthwise_for_weight<T>(sums.data, {padded, std::span(pixels).first(chunk.pixels), taps, groups},
                              g.data);
    } else {
      const Panels<T> panels(chunk.pixels, outs);
      for (int64_t group = 0; group < groups; ++group) {
        const Matrix<T> right = g.col_range(group * outs, outs);
        multiply_tiles<T>(
            sums.row_range(0, depth).col_range(group * outs, outs),
            {padded + group * ins, 0, sources.data(), width, window.stride.w * patches.channels(),
             std::span(pixel_rows).first(chunk.pixels / width)},
            panels.view_or_pack(right), {.accumulate = true});
      }
    }
    if (!d_bias.defined()) return;
    const pool::Scratch<T> column_sums(channels);
    reduce_columns(ReduceOp::sum, column_sums.data(), g);
    for (int64_t c = 0; c < channels; ++c) *sums.at(depth, c) += column_sums[c];
  };

  const Array total({depth + 1, channels}, dtype_of<T>);
  sum_over_ranges<T>(total, ranges, [&](T* sums, int64_t begin, int64_t end) {
    for_chunks(patches, begin, end, std::bind_front(add_chunk, Matrix<T>{sums, depth + 1, channels}));
  });
  copy(d_weight.permute({2, 3, 1, 0}),
       total.narrow(0, 0, depth).reshape({window.size.h, window.size.w, ins, channels}));
  if (d_bias.defined()) copy(d_bias, total.select(0, depth));
}

}  // namespace

void convolve(const Convolution& convolution, const Array& y, const Array& x, const Array& weight,
              const Array& bias, Activation activation) {
  if (y.numel() == 0) return;
  with_real_type(y.dtype(), [&]<class T>(T) {
    correlate<T>(y, x, taps_down(convolution.window, y.shape()[1]),
                 taps_across(convolution.window, y.shape()[2]),
                 by_group(weight, convolution.groups).permute({0, 3, 4, 2, 1}), {bias.data<T>(), activation});
  });
}

void convolve_transposed(const Convolution& convolution, const Array& x, const Array& y, const Array& weight,
                         const Array& bias) {
  if (x.numel() == 0) return;
  const Window& window = convolution.window;
  const Array filters = by_group(weight, convolution.groups).permute({0, 3, 4, 1, 2});
  for (int64_t row = 0; row < std::min(window.stride.h, x.shape()[1]); ++row) {
    for (int64_t col = 0; col < std::min(window.stride.w, x.shape()[2]); ++col) {
      const Phase down(taps_down(window, 0), row, x.shape()[1]),
          across(taps_across(window, 0), col, x.shape()[2]);
      const Array part = x.narrow(1, row, down.taps.outputs, window.stride.h)
                             .narrow(2, col, across.taps.outputs, window.stride.w);
      if (down.taps.count == 0 || across.taps.count == 0) {
        fill_with_bias(part, bias);
        continue;
      }
      const Array used = filters.narrow(1, down.first_tap, down.taps.count, down.period)
                             .narrow(2, across.first_tap, across.taps.count, across.period);
      with_real_type(x.dtype(), [&]<class T>(T) {
        correlate<T>(part, y, down.taps, across.taps, used, {bias.data<T>()});
      });
    }
  }
}

void convolve_for_weight(const Convolution& convolution, const Array& d_weight, const Array& d_bias,
                         const Array& x, const Array& dy) {
  if (dy.numel() == 0) {
    fill(d_weight, 0);
    if (d_bias.defined()) fill(d_bias, 0);
    return;
  }
  with_real_type(x.dtype(), [&]<class T>(T) { weight_gradient<T>(convolution, d_weight, d_bias, x, dy); });
}

}  // namespace gradus::kernel
