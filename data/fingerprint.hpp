// A few numbers that tell one data set from another, for resumed runs and for ranks.
#pragma once

#include <gradus/data/loader.hpp>

namespace gradus::data {

/// f64 [2, 2]: a fixed random projection and the norm, of the inputs and of the targets. It reads at most
/// 2048 samples, evenly spaced, and fewer if they are large. It doesn't depend on the random state.
Tensor fingerprint(const DataLoader& loader);

/// Whether `expected` is the fingerprint of other data. Rounding, as on another machine, is no difference.
/// Data that is not the same from one reading to the next can't be told from any other.
bool differs(const DataLoader& loader, const Tensor& expected);

}  // namespace gradus::data
