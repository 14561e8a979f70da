// Optimizers that only the experiments use.

#pragma once

namespace gradus::apps {

/// Adds "adagrad-smoothed" and "adam-compounded" to this program's catalogue, once. They are what the
/// tutorial's code computes where it departs from its own formulas, and so no part of the library.
void add_tutorial_variants();

}  // namespace gradus::apps
