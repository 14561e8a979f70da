// How a subcommand registers itself.

#pragma once

namespace gradus::apps {

/// A constant of this type adds a subcommand to `gradus`. Its `main` gets "gradus NAME" and what follows.
struct Subcommand {
  Subcommand(const char* name, const char* summary, int (*main)(int argc, char** argv));
};

}  // namespace gradus::apps
