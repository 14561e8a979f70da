// Plots as SVG, drawn by gnuplot:
//
//   save_plot({.title = "Training", .x = {"step"}, .y = {.label = "loss", .log = true},
//              .series = {{.label = "Adam", .y = losses}}}, "loss.svg");

#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gradus::apps {

enum class Style {
  line,
  dashed,
  points,
  cross,
  path,  ///< A line with a mark on its points.
  bars,  ///< Horizontal, from 0 to x, centred on y and 0.7 thick.
};

/// Points that are not finite, or not positive on a log axis, leave a gap.
struct Series {
  std::string label{};      ///< For the legend; an empty one is left out.
  std::vector<double> x{};  ///< 0, 1, 2, ... if empty.
  std::vector<double> y{};
  Style style = Style::line;
  std::optional<int> color{};         ///< A place in the palette; by default the series' own. -1 is grey.
  std::vector<double> low{}, high{};  ///< A shaded band around y.
};

/// A named value: a tick on an axis, or a dashed horizontal line.
struct Mark {
  std::string label;
  double value = 0;
};

struct Axis {
  std::string label{};
  bool log = false;
  std::optional<double> min{}, max{};  ///< By default the data's.
  std::vector<Mark> ticks{};           ///< Instead of numbers.
};

/// Text that starts just to the right of a point.
struct Note {
  std::string text;
  double x = 0, y = 0;
};

struct Plot {
  std::string title{};
  Axis x{}, y{};
  std::vector<Series> series{};
  std::vector<Mark> levels{};  ///< Such as an optimum or a target.
  std::vector<Note> notes{};
  std::function<double(double x, double y)> contours{};  ///< Drawn behind the series.
  int width = 640, height = 420;
};

/// One run of gnuplot draws them all.
std::vector<std::string> to_svg(std::span<const Plot> plots);
std::string to_svg(const Plot& plot);
void save_plot(const Plot& plot, const std::string& path);

}  // namespace gradus::apps
