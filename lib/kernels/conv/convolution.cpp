// The choice of a method for each convolution: a matrix product, Winograd's, or the direct one.
#include <gradus/lib/kernels/conv/convolution.hpp>

#include <gradus/lib/kernels/conv/direct.hpp>
#include <gradus/lib/kernels/conv/winograd.hpp>
#include <gradus/lib/kernels/loop.hpp>
#include <gradus/lib/kernels/matmul/product.hpp>
#include <gradus/lib/kernels/reduce.hpp>

#include <numeric>

namespace gradus::kernel {
namespace {

bool is_dense_square(const Convolution& convolution, int64_t side) {
  const Window& w = convolution.window;
  return convolution.groups == 1 && w.size.h == side && w.size.w == side && w.stride.h == 1 &&
         w.stride.w == 1 && w.dilation.h == 1 && w.dilation.w == 1;
}

// Then the convolution is a linear layer on each pixel.
bool is_pointwise(const Convolution& convolution) {
  return is_dense_square(convolution, 1) && convolution.window.padding.h == 0 &&
         convolution.window.padding.w == 0;
}

int64_t winograd_side(const Convolution& convolution, const Array& out, const Array& in) {
  if (!is_dense_square(convolution, 3) || out.dtype() != DType::f32 || in.numel() == 0) return 0;
  return winograd::best_side(out.shape(), in.shape()[3]);
}

template <class T>
Matrix<T> pixels_of(const Array& images) {
  return {images.data<T>(), images.numel() / images.shape()[3], images.shape()[3]};
}

template <class T>
Matrix<T> pointwise_matrix(const Array& weight) {
  return matrix<T>(weight.select(3, 0).select(2, 0));
}

// [out, C / groups, kh, kw] as [groups, out / groups, C / groups, kh, kw].
Array by_group(const Array& weight, int64_t groups) {
  return weight.view(weight.shape().with(0, weight.shape()[0] / groups).inserted(0, groups),
                     weight.strides().inserted(0, weight.strides()[0] * (weight.shape()[0] / groups)));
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

void convolve_by_phases(const Convolution& convolution, const Array& x, const Array& y, const Array& weight,
                        const Array& bias) {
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

}  // namespace

void convolve(const Convolution& convolution, const Array& y, const Array& x, const Array& weight,
              const Array& bias, Activation activation) {
  if (y.numel() == 0) return;
  const Window& window = convolution.window;
  if (const int64_t side = winograd_side(convolution, y, x)) {
    return winograd::correlate(side, y, x, weight, winograd::Filters::forward, window.padding,
                               {bias.data<float>(), activation});
  }
  with_real_type(y.dtype(), [&]<class T>(T) {
    const Epilogue<T> epilogue{bias.data<T>(), activation};
    if (is_pointwise(convolution))
      return product(pixels_of<T>(y), pixels_of<T>(x), pointwise_matrix<T>(weight).t(), epilogue);
    correlate(y, x, taps_down(window, y.shape()[1]), taps_across(window, y.shape()[2]),
              by_group(weight, convolution.groups).permute({0, 3, 4, 2, 1}), epilogue);
  });
}

void convolve_transposed(const Convolution& convolution, const Array& x, const Array& y, const Array& weight,
                         const Array& bias) {
  if (x.numel() == 0) return;
  if (const int64_t side = winograd_side(convolution, x, y)) {
    return winograd::correlate(side, x, y, weight, winograd::Filters::transposed, convolution.window.padding,
                               {bias.data<float>()});
  }
  if (!is_pointwise(convolution)) return convolve_by_phases(convolution, x, y, weight, bias);
  with_real_type(x.dtype(), [&]<class T>(T) {
    product<T>(pixels_of<T>(x), pixels_of<T>(y), pointwise_matrix<T>(weight), {bias.data<T>()});
  });
}

void convolve_for_weight(const Convolution& convolution, const Array& d_weight, const Array& d_bias,
                         const Array& x, const Array& dy) {
  if (dy.numel() == 0) {
    fill(d_weight, 0);
    if (d_bias.defined()) fill(d_bias, 0);
    return;
  }
  const Window& window = convolution.window;
  if (const int64_t side = winograd_side(convolution, dy, x)) {
    winograd::correlate_for_weight(side, d_weight, x, dy, window.padding);
  } else if (is_pointwise(convolution)) {
    with_real_type(x.dtype(), [&]<class T>(T) {
      product(pointwise_matrix<T>(d_weight), pixels_of<T>(dy).t(), pixels_of<T>(x));
    });
  } else {
    return with_real_type(x.dtype(), [&]<class T>(T) {  // it sums the bias while `dy` is in cache
      correlate_for_weight<T>(d_weight, d_bias, x, dy, taps_down(window, dy.shape()[1]),
                              taps_across(window, dy.shape()[2]));
    });
  }
  if (d_bias.defined()) reduce(ReduceOp::sum, d_bias, dy, {1, 1, 1, dy.shape()[3]});
}

}  // namespace gradus::kernel
