// Prints a model as a table.
#include <gradus/nn/module.hpp>
#include <gradus/nn/walk.hpp>

#include <algorithm>
#include <ostream>

namespace gradus::nn {
namespace {

/// 12345 as "12,345".
std::string with_commas(int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(digits.begin() + at, ',');
  return digits;
}

}  // namespace

std::string summary(const Module& module) {
  std::vector<std::pair<std::string, std::string>> rows;
  std::size_t width = 0;
  detail::for_each_module(module, [&](std::string_view path, const Module& layer) {
    const std::string indent(2 + 2 * std::ranges::count(path, '.'), ' '), settings = layer.settings();
    const std::string label = &layer == &module ? "" : join(indent, path.substr(path.rfind('.') + 1), ": ");
    const int64_t size = layer.num_parameters();
    const auto& [text, count] =
        rows.emplace_back(label + layer.name() + (settings.empty() ? "" : join("(", settings, ")")),
                          size > 0 ? with_commas(size) : "");
    width = std::max(width, text.size() + 2 + count.size());
  });

  std::string table;
  for (const auto& [text, count] : rows) {
    table +=
        join(text, std::string(count.empty() ? 0 : width - text.size() - count.size(), ' '), count, '\n');
  }
  int64_t trainable = 0;
  for (const Parameter& p : module.parameters()) trainable += p.requires_grad() ? p.numel() : 0;
  return join(table, with_commas(module.num_parameters()), " parameters, ", with_commas(trainable),
              " trainable");
}

std::ostream& operator<<(std::ostream& out, const Module& module) { return out << summary(module); }

}  // namespace gradus::nn
