// Nests one map of named tensors, or of texts, in another, by a prefix on the names.
#pragma once

#include <string>

namespace gradus::train {

/// Adds `entries` to `all`, each under `prefix` and its name.
template <class Map>
void add_section(Map& all, const std::string& prefix, const Map& entries) {
  for (const auto& [name, value] : entries) all.insert_or_assign(prefix + name, value);
}

/// The entries whose names start with `prefix`, without it.
template <class Map>
Map section(const Map& all, const std::string& prefix) {
  Map entries;
  for (auto at = all.lower_bound(prefix); at != all.end() && at->first.starts_with(prefix); ++at) {
    entries.emplace(at->first.substr(prefix.size()), at->second);
  }
  return entries;
}

}  // namespace gradus::train
