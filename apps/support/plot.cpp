// Turns a Plot into a gnuplot script, and runs it.

#include <gradus/apps/support/plot.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include <gradus/apps/support/output.hpp>
#include <gradus/apps/support/process.hpp>
#include <gradus/apps/support/text.hpp>
#include <gradus/lib/core/error.hpp>

namespace gradus::apps {
namespace {

constexpr std::array palette{"2563eb", "ea580c", "059669", "dc2626", "7c3aed", "0891b2",
                             "ca8a04", "1e293b", "db2777", "65a30d", "92400e", "60a5fa",
                             "f9a8d4", "115e59", "fdba74", "a78bfa", "6ee7b7", "881337"};

constexpr std::string_view theme = R"(reset
set border 3 linecolor '#94a3b8'
set tics nomirror out scale 0.5,0 textcolor '#475569'
set xtics offset 0,0.4
set ytics offset 0.4,0
set xlabel offset 0,0.8
set ylabel offset 0.8,0
set grid back linetype 1 linecolor '#e8edf3'
set style fill solid noborder
set key textcolor '#1e293b' Left reverse samplen 1.5 spacing 1.15
)";

/// What an axis shows.
struct Extent {
  double min = std::numeric_limits<double>::infinity(), max = -min;
  bool log = false;

  [[nodiscard]] bool can_show(double value) const {
    return std::abs(value) < 1e100 && (!log || value > 1e-100);
  }
  void include(double value) {
    if (!can_show(value)) return;
    min = std::min(min, value);
    max = std::max(max, value);
  }
  /// The value that lies `share` of the way along.
  [[nodiscard]] double at(double share) const {
    return log ? min * std::pow(max / min, share) : std::lerp(min, max, share);
  }
  /// Leaves a margin around the data, then applies the axis's own limits.
  void settle(const Axis& axis, double margin) {
    if (axis.min) include(*axis.min);
    if (axis.max) include(*axis.max);
    if (min > max) min = max = 1;
    if (max - min <= 1e-9 * std::abs(max)) {
      const double room = max == 0 ? 1 : std::abs(max) / 2;
      *this = {min - room, max + room, log};
    }
    const Extent padded{at(-margin), at(1 + margin), log};
    min = axis.min && can_show(*axis.min) && *axis.min < padded.max ? *axis.min : padded.min;
    max = axis.max && can_show(*axis.max) && *axis.max > min ? *axis.max : padded.max;
  }
};

double x_of(const Series& series, std::size_t i) {
  return series.x.empty() ? static_cast<double>(i) : series.x[i];
}

void check_lengths(const Series& series) {
  for (const auto* values : {&series.x, &series.low, &series.high}) {
    if ((!values->empty() && values->size() != series.y.size()) || series.low.size() != series.high.size()) {
      fail("plot: x, y, low and high of the series '", series.label, "' differ in length");
    }
  }
}

/// A gnuplot script. No text of the caller's is ever part of it, where it could be markup or a command:
/// gnuplot lays out a stand-in of the same width, which is exchanged for the text in the finished SVG.
class Script {
 public:
  void add(const Plot& plot) {
    measure(plot);
    layers_.clear();
    emit("{}", theme);
    if (plot.contours) add_contours(plot.contours);
    emit("set terminal svg size {},{} font 'sans-serif,14' noenhanced round background 'white'\n", plot.width,
         plot.height);
    emit("set output\nset title '{}' font ',17' offset 0,-0.6 textcolor '#0f172a'\n", stand_in(plot.title));
    add_axis('x', plot.x, x_);
    add_axis('y', plot.y, y_);
    add_legend(plot);
    for (const Note& note : plot.notes) {
      if (!x_.can_show(note.x) || !y_.can_show(note.y)) continue;
      emit("set label '{}' at {},{} front offset 0.6,0 textcolor '#1e293b'\n", stand_in(note.text), note.x,
           note.y);
    }
    for (std::size_t i = 0; i < plot.series.size(); ++i) add_series(plot.series[i], static_cast<int>(i));
    for (const Mark& level : plot.levels) {
      add_series({level.label, {x_.min, x_.max}, {level.value, level.value}, Style::dashed}, -1);
    }
    if (layers_.empty()) layers_.emplace_back("NaN notitle");
    emit("plot {}\nunset output\n", fmt::join(layers_, ", "));
  }

  [[nodiscard]] const std::string& text() const { return script_; }

  [[nodiscard]] std::string restore_texts(std::string_view svg) const {
    std::string result;
    for (std::size_t at = 0; (at = svg.find('~')) != std::string_view::npos;) {
      const std::size_t index = std::strtoul(svg.data() + at + 1, nullptr, 10);
      result.append(svg.substr(0, at)).append(escape_markup(texts_.at(index)));
      svg.remove_prefix(svg.find_first_not_of("0123456789x", at + 1));
    }
    return result.append(svg);
  }

 private:
  template <class... Values>
  void emit(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(std::back_inserter(script_), format, std::forward<Values>(values)...);
  }

  std::string stand_in(const std::string& text) {
    if (text.empty()) return {};
    texts_.push_back(text);
    return fmt::format("{:x<{}}", fmt::format("~{}", texts_.size() - 1),
                       std::min<std::size_t>(display_width(text), 60));
  }

  void measure(const Plot& plot) {
    x_ = {.log = plot.x.log};
    y_ = {.log = plot.y.log};
    bool has_marks = static_cast<bool>(plot.contours);
    for (const Series& series : plot.series) {
      check_lengths(series);
      has_marks |= series.style != Style::line && series.style != Style::dashed;
      for (std::size_t i = 0; i < series.y.size(); ++i) x_.include(x_of(series, i));
      for (const auto* values : {&series.y, &series.low, &series.high}) {
        for (const double value : *values) y_.include(value);
      }
    }
    for (const Mark& level : plot.levels) y_.include(level.value);
    x_.settle(plot.x, plot.contours ? 0.15 : has_marks ? 0.03 : 0);
    y_.settle(plot.y, plot.contours ? 0.15 : 0.05);
  }

  void add_axis(char name, const Axis& axis, const Extent& extent) {
    emit("set {}label '{}' textcolor '#475569'\n", name, stand_in(axis.label));
    emit("set {0}range [{1:e}:{2:e}]\nset format {0} '%g'\n", name, extent.min, extent.max);
    if (axis.log) emit("set logscale {}\n", name);
    std::vector<std::string> ticks;
    ticks.reserve(axis.ticks.size());
    for (const Mark& tick : axis.ticks)
      ticks.push_back(fmt::format("'{}' {}", stand_in(tick.label), tick.value));
    if (axis.log && ticks.empty() && extent.max < 200 * extent.min) {
      // Powers of ten alone would leave a short log axis nearly bare.
      const bool is_short = extent.max < 8 * extent.min;
      const auto steps =
          is_short ? std::vector{1., 1.2, 1.5, 2., 3., 4., 5., 6., 8.} : std::vector{1., 2., 5.};
      for (int power = static_cast<int>(std::floor(std::log10(extent.min)));
           std::pow(10, power) <= extent.max; ++power) {
        for (const double step : steps) ticks.push_back(fmt::format("{:e}", step * std::pow(10, power)));
      }
    }
    if (!ticks.empty()) emit("set {}tics ({})\n", name, fmt::join(ticks, ","));
  }

  /// Never over the data: a few entries go below the plot, and many beside it.
  void add_legend(const Plot& plot) {
    const auto entries = std::ranges::count_if(plot.series, [](const Series& s) { return !s.label.empty(); });
    emit("set key {}\n", entries > 4 ? "outside right top" : "below height 1");
  }

  void add_contours(const std::function<double(double, double)>& height) {
    constexpr int side = 81, line_count = 14;
    std::vector<double> heights;
    emit("$grid << END\n");
    for (int row = 0; row < side; ++row) {
      for (int column = 0; column < side; ++column) {
        const double z = height(x_.at(column / (side - 1.0)), y_.at(row / (side - 1.0)));
        if (std::isfinite(z)) heights.push_back(z);
        emit("{:.7g} ", std::isfinite(z) ? z : NAN);
      }
      emit("\n");
    }
    emit("END\n");
    std::ranges::sort(heights);
    if (heights.empty() || heights.front() == heights.back()) return;
    // The share of the plot inside each line grows as a square: evenly spaced rings on any slope.
    std::vector<double> levels(line_count);
    for (int i = 0; i < line_count; ++i) {
      levels[i] =
          heights[static_cast<std::size_t>(std::pow((i + 0.7) / line_count, 2) * std::ssize(heights))];
    }
    emit("set contour\nunset surface\nset cntrparam levels discrete {:e}\n", fmt::join(levels, ","));
    emit("set table $contours\nsplot $grid matrix\nunset table\nunset contour\nset surface\nunset grid\n");
    layers_.push_back(
        fmt::format("$contours using ({:e}+$1*{:e}):({:e}+$2*{:e}) with lines linecolor '#c3cedd' notitle",
                    x_.min, (x_.max - x_.min) / (side - 1), y_.min, (y_.max - y_.min) / (side - 1)));
  }

  void add_series(const Series& series, int place) {
    const std::string data = fmt::format("$series{}", layers_.size());
    const bool has_band = !series.low.empty();
    bool is_empty = true;
    emit("{} << END\n", data);
    for (std::size_t i = 0; i < series.y.size(); ++i) {
      if (x_.can_show(x_of(series, i)) && y_.can_show(series.y[i])) {
        emit("{:.9g} {:.9g}", x_of(series, i), series.y[i]);
        if (has_band)
          emit(" {:.9g} {:.9g}", std::max(series.low[i], y_.min), std::min(series.high[i], y_.max));
        is_empty = false;
      }
      emit("\n");
    }
    emit("END\n");

    place = series.color.value_or(place);
    const char* color = place < 0 ? "8391a7" : palette[place % palette.size()];
    if (has_band && !is_empty) {
      layers_.push_back(fmt::format(
          "{} using 1:3:4 with filledcurves fillstyle transparent solid 0.15 linecolor '#{}' notitle", data,
          color));
    }
    layers_.push_back(fmt::format("{} {} linecolor '#{}' title '{}'", is_empty ? "NaN" : data,
                                  is_empty ? "with lines" : drawing(series), color, stand_in(series.label)));
  }

  static std::string drawing(const Series& series) {
    if (series.style == Style::bars) return "using ($1/2):2:($1/2):(0.35) with boxxyerror";
    if (series.style == Style::cross) return "with points pointtype 1 pointsize 1.4 linewidth 1.5";
    if (series.style == Style::points || series.y.size() == 1)
      return "with points pointtype 7 pointsize 0.45";
    if (series.style == Style::dashed) return "with lines linewidth 1.5 dashtype (5,6)";
    if (series.style == Style::line) return "with lines linewidth 1.8";
    return fmt::format("with linespoints linewidth 1.6 pointtype 7 pointsize 0.5 pointinterval {}",
                       1 + series.y.size() / 100);
  }

  std::string script_;
  std::vector<std::string> texts_;
  std::vector<std::string> layers_;  // Of the plot being added, as are the extents.
  Extent x_, y_;
};

ProcessResult run_gnuplot(const std::string& script) {
  try {
    return Process({"gnuplot", "--default-settings"}, {.input = script}).wait();
  } catch (const Error& error) {
    fail(error.what(), ". Plots need gnuplot (on Debian and Ubuntu, the package gnuplot-nox)");
  }
}

}  // namespace

std::vector<std::string> to_svg(std::span<const Plot> plots) {
  Script script;
  for (const Plot& plot : plots) script.add(plot);
  const ProcessResult result = run_gnuplot(script.text());

  std::vector<std::string> images;
  constexpr std::string_view closing = "</svg>\n";
  std::string_view rest = result.out;
  for (std::size_t end = 0; (end = rest.find(closing)) != std::string_view::npos;) {
    const std::size_t start = rest.find("<svg");
    images.push_back(script.restore_texts(rest.substr(start, end + closing.size() - start)));
    rest.remove_prefix(end + closing.size());
  }
  if (result.status != 0 || images.size() != plots.size()) fail("gnuplot failed: ", result.err);
  return images;
}

std::string to_svg(const Plot& plot) { return to_svg(std::span(&plot, 1)).front(); }

void save_plot(const Plot& plot, const std::string& path) { save_text(to_svg(plot), path); }

}  // namespace gradus::apps
