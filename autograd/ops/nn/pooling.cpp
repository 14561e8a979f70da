// Max, average and adaptive pooling: their windows and gradients.
#include <gradus/autograd/ops/nn/pooling.hpp>

#include <gradus/autograd/ops/nn/images.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/lib/kernels/conv/pooling.hpp>

namespace gradus {

using namespace ops;
using kernel::Pooling;

namespace {

Tensor empty_pooled(const Pooling& pooling, const Tensor& x) {
  return empty_image(x.size(0), x.size(1), {std::ssize(pooling.down.spans), std::ssize(pooling.across.spans)},
                     x.dtype());
}

Array kernel_view(const Tensor& choices) { return choices.defined() ? channels_last(choices) : Array(); }

Tensor pooled_linearly(const char* op, Pooling pooling, const Tensor& x, const Tensor& choices);

// Given the choices, pooling is linear, and it and its adjoint are each other's gradient.
Tensor record_pooling(const char* op, Pooling pooling, const Tensor& y, const Tensor& x,
                      const Tensor& choices) {
  return record(op, y, {x}, save(choices), [op, pooling = std::move(pooling)](const Context& c) {
    const Shape& shape = c.input_shape(0);
    const Tensor dx = empty_image(shape[0], shape[1], image_size(shape), c.grad().dtype());
    kernel::unpool(pooling, channels_last(c.grad()), kernel_view(c.saved(0)), channels_last(dx));
    return record(op, dx, {c.grad()}, save(c.saved(0)), [op, pooling](const Context& d) {
      return pooled_linearly(op, pooling, d.grad(), d.saved(0));
    });
  });
}

Tensor pooled_linearly(const char* op, Pooling pooling, const Tensor& x, const Tensor& choices) {
  const Tensor y = empty_pooled(pooling, x);
  kernel::linear_pool(pooling, channels_last(y), kernel_view(choices), channels_last(x));
  return record_pooling(op, std::move(pooling), y, x, choices);
}

kernel::PoolAxis unpooled_axis(int64_t size) {
  kernel::PoolAxis axis;
  for (int64_t i = 0; i < size; ++i) axis.spans.push_back({i, 1, 1});
  return axis;
}

// An image that lies row by row is first averaged down its columns, which stand in for the channels. Only
// what is left of it is then copied to channels-last.
Tensor averaged(const char* op, Pooling pooling, const Tensor& x) {
  const int64_t rows = std::ssize(pooling.down.spans), width = x.size(3);
  if (x.numel() < 4096 || width < 16 || 2 * rows > x.size(2) || x.strides()[3] != 1)
    return pooled_linearly(op, std::move(pooling), x, {});
  const Tensor columns = x.flatten(0, 1).transpose(1, 2).unsqueeze(3);
  const Tensor bands = pooled_linearly(op, {std::move(pooling.down), unpooled_axis(1)}, columns, {});
  return pooled_linearly(op, {unpooled_axis(rows), std::move(pooling.across)},
                         bands.squeeze(3).transpose(1, 2).reshape(x.shape().with(2, rows)), {});
}

Pooling sliding(const char* op, kernel::Window window, const Tensor& x, Size2 image, bool ceil_mode,
                bool counts_padding) {
  if (window.stride.h == 0) window.stride.h = window.size.h;
  if (window.stride.w == 0) window.stride.w = window.size.w;
  check_window(op, window);
  if (window.padding.h > window.size.h / 2 || window.padding.w > window.size.w / 2) {
    fail(op, ": the padding may be half the kernel size ", window.size, " at most, got ", window.padding);
  }
  const Size2 places = window_places(op, window, x.shape(), image, ceil_mode);
  const auto along = [&](int64_t Size2::* axis) {
    const int64_t size = window.size.*axis, padding = window.padding.*axis, spacing = window.dilation.*axis;
    kernel::PoolAxis result{pool::Vector<kernel::PoolSpan>(places.*axis), spacing, size, window.stride.*axis};
    for (int64_t start = -padding; kernel::PoolSpan & span : result.spans) {
      const int64_t skipped = ceil_div(std::max<int64_t>(-start, 0), spacing);
      const int64_t count =
          std::max<int64_t>(0, std::min(size, ceil_div(image.*axis - start, spacing)) - skipped);
      span = {count > 0 ? start + skipped * spacing : 0, count,
              counts_padding ? std::min(size, image.*axis + padding - start) : count};
      start += window.stride.*axis;
    }
    return result;
  };
  return {along(&Size2::h), along(&Size2::w)};
}

Tensor max_pool(const char* op, int spatial_dims, const Tensor& x, Size2 size,
                const MaxPoolOptions<Size2>& options) {
  real_dtype(op, {x});
  return on_images(op, spatial_dims, x, [&](const Tensor& image) {
    Pooling pooling = sliding(op, {size, options.stride, options.padding, options.dilation}, x,
                              image_size(image.shape()), options.ceil_mode, false);
    if (size.h * size.w > 1 << 24)
      fail(op, ": a window holds at most 2^24 elements, got ", size);  // exact as f32
    const Tensor y = empty_pooled(pooling, image);
    const Tensor choices = autograd::is_recorded({image}) ? empty_pooled(pooling, image) : Tensor();
    if (spatial_dims == 1 && !choices.defined() && size.w <= 8 && image.size(3) >= 64 &&
        image.strides()[3] == 1) {
      kernel::max_pool_signals(pooling.across, channels_last(y), image.array().select(2, 0));
    } else {
      kernel::max_pool(pooling, channels_last(y), kernel_view(choices), channels_last(image));
    }
    return record_pooling(op, std::move(pooling), y, image, choices);
  });
}

Tensor avg_pool(const char* op, int spatial_dims, const Tensor& x, Size2 size,
                const AvgPoolOptions<Size2>& options) {
  real_dtype(op, {x});
  return on_images(op, spatial_dims, x, [&](const Tensor& image) {
    const kernel::Window window{size, options.stride, options.padding, 1};
    return averaged(
        op, sliding(op, window, x, image_size(image.shape()), options.ceil_mode, options.count_include_pad),
        image);
  });
}

Tensor adaptive_avg_pool(const char* op, int spatial_dims, const Tensor& x, Size2 places) {
  real_dtype(op, {x});
  check_range(op, "result size", places, 0);
  const auto along = [&](int64_t input, int64_t count) {
    if (input == 0) fail(op, ": there is nothing to average in shape ", x.shape());
    kernel::PoolAxis axis{pool::Vector<kernel::PoolSpan>(count)};
    for (int64_t i = 0; i < count; ++i) {
      const int64_t first = i * input / count, length = ceil_div((i + 1) * input, count) - first;
      axis.spans[i] = {first, length, length};
    }
    return axis;
  };
  return on_images(op, spatial_dims, x, [&](const Tensor& image) {
    if (places == 1 && image.numel() > 0)
      return mean(image, {2, 3}, true);  // accurate on any size, in any layout
    return averaged(op, {along(image.size(2), places.h), along(image.size(3), places.w)}, image);
  });
}

}  // namespace

Tensor max_pool1d(const Tensor& x, int64_t kernel_size, const MaxPoolOptions<int64_t>& options) {
  return max_pool("max_pool1d", 1, x, {1, kernel_size},
                  {{1, options.stride}, {0, options.padding}, {1, options.dilation}, options.ceil_mode});
}

Tensor max_pool2d(const Tensor& x, Size2 kernel_size, const MaxPoolOptions<Size2>& options) {
  return max_pool("max_pool2d", 2, x, kernel_size, options);
}

Tensor avg_pool1d(const Tensor& x, int64_t kernel_size, const AvgPoolOptions<int64_t>& options) {
  return avg_pool("avg_pool1d", 1, x, {1, kernel_size},
                  {{1, options.stride}, {0, options.padding}, options.ceil_mode, options.count_include_pad});
}

Tensor avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPoolOptions<Size2>& options) {
  return avg_pool("avg_pool2d", 2, x, kernel_size, options);
}

Tensor adaptive_avg_pool1d(const Tensor& x, int64_t output_size) {
  return adaptive_avg_pool("adaptive_avg_pool1d", 1, x, {1, output_size});
}

Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size) {
  return adaptive_avg_pool("adaptive_avg_pool2d", 2, x, output_size);
}

}  // namespace gradus
