// Optimizers by name, with their options as text.
#pragma once

#include <gradus/optim/optimizer.hpp>

#include <memory>

namespace gradus::optim {

/// How an algorithm is usually run, for tools that tune it.
struct Usage {
  double typical_lr = 0;    ///< The middle of a search for the rate; 0 stands for the default rate.
  bool full_batch = false;  ///< Each step should see all the rows.
};

/// An algorithm that can be asked for by name.
struct Entry {
  std::string name, summary;
  std::unique_ptr<Optimizer> (*make)(const Parameters& parameters) = nullptr;  ///< With its default options.
  Usage usage{};
};

template <class Type>
Entry entry_for(std::string name, std::string summary = {}, Usage usage = {}) {
  const auto make = [](const Parameters& parameters) -> std::unique_ptr<Optimizer> {
    return std::make_unique<Type>(parameters);
  };
  return {std::move(name), std::move(summary), make, usage};
}

/// The built-in algorithms, then those that the program added.
std::vector<Entry> catalogue();

/// A name is lower-case letters, digits, '-' and '_'. One that is taken is an Error. Returns true, so that
/// the call can stand outside a function: `const bool listed = optim::add_to_catalogue<Signum>("signum");`.
bool add_to_catalogue(Entry entry);
template <class Type>
bool add_to_catalogue(std::string name, std::string summary = {}, Usage usage = {}) {
  return add_to_catalogue(entry_for<Type>(std::move(name), std::move(summary), usage));
}

/// "adam" or "adam:lr=0.01,beta1=0.8", taken apart.
struct Spec {
  Entry entry;
  std::string changes;  ///< What follows the colon.

  /// Whether the text gives that option a value.
  [[nodiscard]] bool sets(std::string_view option) const;
  [[nodiscard]] std::unique_ptr<Optimizer> make(const Parameters& parameters) const;
};

/// An unknown name or option is an Error that lists the known ones, and a bad value is one too.
Spec parse_spec(std::string_view text);

/// Short for `parse_spec(spec).make(parameters)`.
std::unique_ptr<Optimizer> make(std::string_view spec, const Parameters& parameters);

}  // namespace gradus::optim
