// Finds columns by the names and numbers that users give.
#include <gradus/data/table/table.hpp>

#include <gradus/lib/io/text.hpp>

#include <algorithm>
#include <map>

namespace gradus::data {

std::vector<std::optional<int64_t>> find_columns(std::span<const Column> columns,
                                                 std::span<const std::string> names) {
  if (names.empty()) return {};
  std::multimap<std::string_view, int64_t> exact;
  std::multimap<std::wstring, int64_t> loose;
  for (int64_t i = 0; i < std::ssize(columns); ++i) {
    exact.emplace(columns[i].name, i);
    loose.emplace(folded(columns[i].name), i);
  }
  std::vector<std::optional<int64_t>> found;
  for (const std::string& name : names) {
    const auto only = [&](const auto& matches) -> std::optional<int64_t> {
      const auto [first, last] = matches;
      if (first == last) return {};
      if (const auto second = std::next(first); second != last) {
        fail("columns ", columns[first->second].position + 1, " and ", columns[second->second].position + 1,
             " are both called ", in_quotes(name), ": rename one");
      }
      return first->second;
    };
    found.push_back(exact.contains(name) ? only(exact.equal_range(name))
                                         : only(loose.equal_range(folded(name))));
  }
  return found;
}

int64_t column_index(std::span<const Column> columns, std::string_view name) {
  const std::string wanted(name);
  if (const auto index = find_columns(columns, {&wanted, 1}).front()) return *index;
  std::vector<std::string> names;
  for (const Column& column : columns) {
    if (name == std::to_string(column.position + 1)) return std::ssize(names);
    names.push_back(column.name);
  }
  fail("there is no column ", in_quotes(name), " among ", in_quotes(names));
}

std::vector<int64_t> column_indices(std::span<const Column> columns, std::span<const std::string> names) {
  std::vector<int64_t> indices;
  const auto add = [&](int64_t index) {
    if (std::ranges::count(indices, index) == 0) indices.push_back(index);
  };
  for (std::size_t i = 0; const std::optional<int64_t> unsplit : find_columns(columns, names)) {
    std::string_view rest = names[i++];
    for (std::size_t comma = 0; !unsplit && (comma = rest.find(',')) != std::string_view::npos;
         rest.remove_prefix(comma + 1)) {
      add(column_index(columns, trimmed(rest.substr(0, comma))));
    }
    add(unsplit ? *unsplit : column_index(columns, trimmed(rest)));
  }
  return indices;
}

}  // namespace gradus::data
