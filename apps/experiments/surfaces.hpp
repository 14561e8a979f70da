// The surfaces that the experiments and gradus trace descend.

#pragma once

#include <gradus/apps/support/descent.hpp>

namespace gradus::apps {

/// "bowl", "valley" or "rosenbrock".
Surface surface_named(const std::string& name);

}  // namespace gradus::apps
