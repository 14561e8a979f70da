// How the pieces of a run's state become named tensors.
#pragma once

#include <gradus/autograd/parameters.hpp>
#include <gradus/data/loader.hpp>
#include <gradus/lib/core/random.hpp>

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

StateDict state_of(const Generator& generator);
Generator::State saved_random_state(const StateDict& saved);

/// The position, with the data set's size and fingerprint, which must be the same on loading.
StateDict state_of(const data::DataLoader& loader, const Tensor& fingerprint);
data::LoaderPosition saved_position(const data::DataLoader& loader, const StateDict& saved);

}  // namespace gradus::train
