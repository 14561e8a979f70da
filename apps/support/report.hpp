// A report as one self-contained HTML page.

#pragma once

#include <string>
#include <vector>

#include <gradus/apps/support/table.hpp>

namespace gradus::apps {

struct Figure {
  std::string svg;  ///< From to_svg().
  std::string caption{};
  std::string command{};  ///< One that draws it again.
};

/// One HTML page that needs no other file. All that it is given but SVG and formulas is shown as text.
class Report {
 public:
  Report(std::string title, std::string introduction);

  /// Starts a section, which the page's table of contents lists.
  Report& section(const std::string& heading);
  Report& subheading(const std::string& heading);
  Report& paragraph(const std::string& text);
  /// A paragraph that stands out.
  Report& notice(const std::string& text);
  /// Lines of mathematics, in HTML that is taken as it is.
  Report& formulas(const std::vector<std::string>& html_lines);
  Report& table(const Table& table);
  /// Two to a row where the window allows; a lone one takes the whole width.
  Report& figures(const std::vector<Figure>& figures) { return grid("figures", figures); }
  /// Small figures, four to a row.
  Report& gallery(const std::vector<Figure>& figures) { return grid("figures gallery", figures); }

  [[nodiscard]] std::string html() const;
  void save(const std::string& path) const;

 private:
  Report& grid(const std::string& classes, const std::vector<Figure>& figures);
  Report& element(const std::string& tag, const std::string& text, const std::string& attributes = {});

  std::string title_, introduction_, contents_, body_;
  int sections_ = 0;
};

}  // namespace gradus::apps
