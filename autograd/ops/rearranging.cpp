// pad, flip, repeat, tril and triu, and their gradients.
#include <gradus/autograd/ops/rearranging.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/ops/support.hpp>
#include <gradus/lib/kernels/rearranging.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/runtime/parallel.hpp>

#include <algorithm>

namespace gradus {
namespace {

using namespace ops;

/// How far each dimension grows at its two ends.
struct Margins {
  Shape before, after;
  PadMode mode;

  [[nodiscard]] Array interior(const Array& padded, int64_t dim) const {
    return padded.narrow(dim, before[dim], padded.shape()[dim] - before[dim] - after[dim]);
  }
  /// The interior of each dimension before `stop`.
  [[nodiscard]] Array interior_up_to(Array padded, int64_t stop) const {
    for (int64_t dim = 0; dim < stop; ++dim) padded = interior(padded, dim);
    return padded;
  }
  /// Calls `f(margin, source)` for both ends of `dim`. The margins of later dimensions are part of both.
  template <class F>
  void for_both_ends(const Array& padded, int64_t dim, const F& f) const {
    const Array region = interior_up_to(padded, dim);
    const int64_t first = before[dim], stop = padded.shape()[dim] - after[dim];
    const auto visit = [&](int64_t start, int64_t width, int64_t mirrored, int64_t edge) {
      if (width == 0) return;
      const Array margin = region.narrow(dim, start, width);
      f(margin, mode == PadMode::reflect     ? region.narrow(dim, mirrored, width)
                : mode == PadMode::replicate ? region.narrow(dim, edge, 1)
                                             : margin);
    };
    visit(0, before[dim], first + 1, first);
    visit(stop, after[dim], stop - 1 - after[dim], stop - 1);
  }
};

void fill_margins(const Array& padded, const Margins& margins, Scalar value) {
  for (int64_t dim = padded.rank() - 1; dim >= 0; --dim) {
    margins.for_both_ends(padded, dim, [&](const Array& margin, const Array& source) {
      if (margins.mode == PadMode::constant) return kernel::fill(margin, value);
      kernel::copy(margin, margins.mode == PadMode::reflect ? kernel::flipped(source, dim) : source);
    });
  }
}

// Calls `f(part of padded, the same part of x, margins)` on a few planes at a time, so that their margins are
// dealt with while they are in cache.
template <class F>
void for_planes(const Array& padded, const Array& x, const Margins& margins, const F& f) {
  const auto is_kept = [&](int64_t dim) {
    return dim + 1 < x.rank() && padded.shape()[dim] == x.shape()[dim];
  };
  if (is_kept(0) && is_kept(1) && x.is_contiguous() && padded.is_contiguous()) {
    const auto merged = [](const Array& a) {
      return a.reshape(a.shape().erased(0).with(0, a.shape().sub(0, 2).numel()));
    };
    return for_planes(merged(padded), merged(x),
                      {margins.before.erased(0), margins.after.erased(0), margins.mode}, f);
  }
  if (!is_kept(0) || x.shape()[0] / 4 < get_num_threads()) return f(padded, x, margins);
  const int64_t parts = std::max<int64_t>(get_num_threads(), padded.numel() / tuning::pad_block_elements);
  Ranges(x.shape()[0], 2 * padded.numel() / x.shape()[0], parts)
      .run([&](int64_t, int64_t begin, int64_t end) {
        f(padded.narrow(0, begin, end - begin), x.narrow(0, begin, end - begin), margins);
      });
}

Tensor padded_copy(const Array& x, const Margins& all_margins, Scalar value) {
  Shape shape = x.shape();
  for (int64_t dim = 0; dim < x.rank(); ++dim) shape[dim] += all_margins.before[dim] + all_margins.after[dim];
  Tensor y = empty(shape, x.dtype());
  for_planes(y.array(), x, all_margins,
             [&](const Array& padded, const Array& inside, const Margins& margins) {
               kernel::copy(margins.interior_up_to(padded, padded.rank()), inside);
               fill_margins(padded, margins, value);
             });
  return y;
}

Tensor pad_from_edges(const Tensor& x, const Margins& margins);

/// Adds each margin to what it was a copy of.
void add_margins(const Array& padded, const Margins& margins) {
  for (int64_t dim = 0; dim < padded.rank(); ++dim) {
    margins.for_both_ends(padded, dim, [&](const Array& margin, const Array& source) {
      const auto add = [&](const Array& part) { kernel::apply(Formula::add, source, {&source, &part}); };
      if (margins.mode == PadMode::reflect) return add(kernel::flipped(margin, dim));
      if (margin.shape()[dim] > 4) return add(sum(Tensor(margin), dim, true).array());
      for (int64_t i = 0; i < margin.shape()[dim]; ++i) add(margin.narrow(dim, i, 1));
    });
  }
}

Tensor pad_from_edges_adjoint(const Tensor& x, const Margins& all_margins) {
  const Tensor y = empty(all_margins.interior_up_to(x.array(), x.dim()).shape(), x.dtype());
  for_planes(x.array(), y.array(), all_margins,
             [](const Array& padded, const Array& inside, const Margins& margins) {
               const Array sums = padded.copy(padded.dtype());
               add_margins(sums, margins);
               kernel::copy(inside, margins.interior_up_to(sums, sums.rank()));
             });
  return record("pad", y, {x},
                [all_margins](const Context& c) { return pad_from_edges(c.grad(), all_margins); });
}

Tensor pad_from_edges(const Tensor& x, const Margins& margins) {
  return record("pad", padded_copy(x.array(), margins, 0), {x},
                [margins](const Context& c) { return pad_from_edges_adjoint(c.grad(), margins); });
}

/// Crops by one set of margins and pads by the other. The adjoint swaps them.
Tensor crop_and_pad(const Tensor& x, const Margins& cropped, const Margins& added, Scalar value) {
  const Tensor y = padded_copy(cropped.interior_up_to(x.array(), x.dim()), added, value);
  return record("pad", y, {x},
                [cropped, added](const Context& c) { return crop_and_pad(c.grad(), added, cropped, 0); });
}

void check_padding(const Shape& shape, int64_t dim, int64_t before, int64_t after, PadMode mode) {
  constexpr int64_t limit = Shape::max_elements;
  const int64_t size = shape[dim], most = std::max(before, after), least = std::min(before, after);
  const auto refuse = [&](const char* rule) {
    fail("pad: ", rule, ", got ", before, " and ", after, " for dimension ", dim, " of shape ", shape);
  };
  if (most > limit) refuse("expected amounts that fit in memory");
  if (least < -size || size + before + after < 0) refuse("can't crop more than there is");
  if (mode == PadMode::reflect && most > 0 && most >= size) refuse("reflection needs amounts below the size");
  if (mode == PadMode::replicate && most > 0 && size == 0) refuse("there is no edge to replicate");
}

Tensor band(const char* op, const Tensor& x, int64_t lowest, int64_t highest) {
  if (x.dim() < 2) fail(op, ": expected at least 2 dimensions, got shape ", x.shape());
  const Tensor y = empty_like(x);
  kernel::keep_band(y.array(), x.array(), lowest, highest);
  return record(op, y, {x}, [=](const Context& c) { return band(op, c.grad(), lowest, highest); });
}

}  // namespace

Tensor pad(const Tensor& x, const Shape& padding, const PadOptions& options) {
  if (padding.size() % 2 != 0 || padding.size() > 2 * x.dim()) {
    fail("pad: expected two amounts for each of the last dimensions of shape ", x.shape(), ", got ", padding);
  }
  const auto amount = [&](int64_t dim, int64_t end) {
    const int64_t at = 2 * (x.dim() - 1 - dim) + end;
    return at < padding.size() ? padding[at] : 0;
  };
  Margins added{{}, {}, options.mode}, cropped{{}, {}, PadMode::constant};
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    const int64_t before = amount(dim, 0), after = amount(dim, 1);
    check_padding(x.shape(), dim, before, after, options.mode);
    added.before.push_back(std::max<int64_t>(before, 0));
    added.after.push_back(std::max<int64_t>(after, 0));
    cropped.before.push_back(std::max<int64_t>(-before, 0));
    cropped.after.push_back(std::max<int64_t>(-after, 0));
  }
  if (options.mode == PadMode::constant) return crop_and_pad(x, cropped, added, options.value);
  // A margin may mirror elements that are then cropped.
  Tensor y = pad_from_edges(x, added);
  for (int64_t dim = 0; dim < x.dim(); ++dim) {
    const int64_t start = cropped.before[dim], cut = cropped.after[dim];
    if (start > 0 || cut > 0) y = y.slice(dim, start, y.size(dim) - cut);
  }
  return y;
}

Tensor flip(const Tensor& x, const Dims& dims) {
  Dims distinct;
  for (const int64_t given : dims) {
    const int64_t dim = wrap_dim("flip", given, x.shape());
    if (std::count(distinct.begin(), distinct.end(), dim) > 0)
      fail("flip: dimension ", dim, " appears twice in ", dims);
    distinct.push_back(dim);
  }
  if (x.dim() == 0) return x.clone();
  const Tensor y = empty_laid_out_as(x.array(), x.dtype());
  kernel::copy(y.array(), kernel::flipped(x.array(), distinct));
  return record("flip", y, {x}, [distinct](const Context& c) { return flip(c.grad(), distinct); });
}

Tensor repeat(const Tensor& x, const Shape& counts) {
  if (counts.size() < x.dim() || std::any_of(counts.begin(), counts.end(), [](int64_t n) { return n < 0; })) {
    fail("repeat: expected a count of at least 0 for each dimension of shape ", x.shape(), ", got ", counts);
  }
  Shape shape = x.shape();
  while (shape.size() < counts.size()) shape = shape.inserted(0, 1);
  // Each repeated dimension gets a new one before it, to be expanded. Only so many fit at a time.
  Shape source{1}, expanded{1}, left = counts;
  for (int64_t dim = 0; dim < counts.size(); ++dim) {
    const int64_t size = shape[dim];
    if (counts[dim] != 1 && source.size() + 2 <= Shape::max_rank) {
      source = source.inserted(source.size(), 1).inserted(source.size() + 1, 1);
      expanded = expanded.inserted(expanded.size(), counts[dim]).inserted(expanded.size() + 1, 1);
      shape[dim] = Shape(size, std::exchange(left[dim], 1)).numel();
    }
    expanded.back() = source.back() *= size;
  }
  const Tensor y = x.reshape(source).expand(expanded).clone().reshape(shape);
  return std::all_of(left.begin(), left.end(), [](int64_t n) { return n == 1; }) ? y : repeat(y, left);
}

Tensor tril(const Tensor& x, int64_t diagonal) { return band("tril", x, INT64_MIN, diagonal); }
Tensor triu(const Tensor& x, int64_t diagonal) { return band("triu", x, diagonal, INT64_MAX); }

}  // namespace gradus
