// Writes a report's HTML.

#include <gradus/apps/support/report.hpp>

#include <fmt/format.h>

#include <gradus/apps/support/output.hpp>
#include <gradus/apps/support/text.hpp>

namespace gradus::apps {
namespace {

constexpr std::string_view style_sheet = R"(
* { box-sizing: border-box }
body { margin: 0; color: #1e293b; background: #f6f8fb; font: 16px/1.55 system-ui, Helvetica, Arial, sans-serif }
header { color: #dbe4f3; background: linear-gradient(120deg, #0f172a, #1e3a8a) }
header > div, main { max-width: 1160px; margin: auto; padding: 36px 24px }
main { padding-top: 8px }
h1 { margin: 0; color: white; font-size: 2.2em; line-height: 1.2; overflow-wrap: anywhere }
h2 { margin: 1.7em 0 .5em; padding-bottom: .2em; border-bottom: 1px solid #d5dde8; font-size: 1.6em }
h3 { margin: 1.5em 0 .4em }
p { max-width: 52em }
nav { display: flex; flex-wrap: wrap; gap: 8px }
nav a { padding: 3px 13px; border-radius: 15px; color: white; background: #ffffff22; font-size: .9em; text-decoration: none }
nav a:hover { background: #ffffff44 }
.notice, .formulas { padding: 10px 18px; border-left: 4px solid #2563eb; border-radius: 4px; background: white }
.notice { border-color: #d97706; background: #fffbeb }
.formulas { width: fit-content; max-width: 100%; margin: 1em 0; font: 1.15em/1.9 Cambria, 'Times New Roman', serif }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: 18px; margin: 18px 0 }
.gallery { grid-template-columns: repeat(auto-fit, minmax(230px, 1fr)); gap: 12px }
.gallery figure { padding: 4px 4px 10px; font-size: .85em; text-align: center }
figure, .table { margin: 0; padding: 14px; border: 1px solid #e2e8f0; border-radius: 10px; background: white }
figure { display: flex; flex-direction: column; break-inside: avoid }
figure svg { width: 100%; height: auto; max-height: 520px; pointer-events: none }
figcaption { flex: 1; margin: 6px 4px 0; color: #475569; font-size: .93em }
figure code { margin-top: 10px; padding: 7px 10px; border-radius: 6px; background: #f1f5f9; font-size: .78em; user-select: all; overflow-wrap: anywhere }
@media (min-width: 906px) {
  figure:last-child:nth-child(odd):is(:has(code), :not(:only-child)) {
    grid-column: 1 / -1; display: grid; grid-template-columns: 1fr 1fr; gap: 0 46px; align-items: center;
    &:has(code) svg { grid-row: span 2 }
    &:has(code) figcaption { align-self: end }
    & code { align-self: start }
  }
}
.table { width: fit-content; max-width: 100%; margin: 18px 0; overflow-x: auto }
table { border-collapse: collapse; font-size: .93em; font-variant-numeric: tabular-nums }
th, td { padding: 5px 14px; text-align: left }
th { border-bottom: 2px solid #d5dde8 }
tr:nth-child(odd) td { background: #f6f8fb }
.number { text-align: right; white-space: nowrap }
)";

}  // namespace

Report::Report(std::string title, std::string introduction)
    : title_(std::move(title)), introduction_(std::move(introduction)) {}

Report& Report::element(const std::string& tag, const std::string& text, const std::string& attributes) {
  body_ += fmt::format("<{0}{1}>{2}</{0}>\n", tag, attributes, escape_markup(text));
  return *this;
}

Report& Report::section(const std::string& heading) {
  contents_ += fmt::format("<a href=\"#section-{}\">{}</a>\n", ++sections_, escape_markup(heading));
  return element("h2", heading, fmt::format(" id=\"section-{}\"", sections_));
}

Report& Report::subheading(const std::string& heading) { return element("h3", heading); }
Report& Report::paragraph(const std::string& text) { return element("p", text); }
Report& Report::notice(const std::string& text) { return element("p", text, " class=\"notice\""); }

Report& Report::formulas(const std::vector<std::string>& html_lines) {
  body_ += "<div class=\"formulas\">\n";
  for (const std::string& line : html_lines) body_ += "<div>" + line + "</div>\n";
  body_ += "</div>\n";
  return *this;
}

Report& Report::table(const Table& table) {
  std::vector<std::string> alignments;
  body_ += "<div class=\"table\"><table>\n<tr>";
  for (std::size_t column = 0; column < table.header.size(); ++column) {
    alignments.emplace_back(table.is_numeric(column) ? " class=\"number\"" : "");
    element("th", table.header[column], alignments.back());
  }
  for (std::size_t row = 0; row < table.rows.size(); ++row) {
    body_ += "</tr><tr>";
    for (std::size_t column = 0; column < table.header.size(); ++column) {
      element("td", table.cell(row, column), alignments[column]);
    }
  }
  body_ += "</tr></table></div>\n";
  return *this;
}

Report& Report::grid(const std::string& classes, const std::vector<Figure>& figures) {
  body_ += "<div class=\"" + classes + "\">\n";
  for (const Figure& figure : figures) {
    body_ += "<figure>\n" + figure.svg;
    if (!figure.caption.empty()) element("figcaption", figure.caption);
    if (!figure.command.empty()) element("code", figure.command);
    body_ += "</figure>\n";
  }
  body_ += "</div>\n";
  return *this;
}

std::string Report::html() const {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}</style>
</head>
<body>
<header><div><h1>{0}</h1><p>{2}</p><nav>{3}</nav></div></header>
<main>
{4}</main>
</body>
</html>
)",
                     escape_markup(title_), style_sheet, escape_markup(introduction_), contents_, body_);
}

void Report::save(const std::string& path) const { save_text(html(), path); }

}  // namespace gradus::apps
