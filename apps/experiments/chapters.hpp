// The report of gradus reproduce.

#pragma once

#include <map>

#include <gradus/apps/experiments/experiment.hpp>
#include <gradus/apps/support/report.hpp>

namespace gradus::apps {

struct Finding {
  Outcome outcome;
  std::string svg;
};

/// The report on whichever experiments were run, by name.
Report write_report(const std::map<std::string, Finding>& findings, const Conditions& conditions,
                    const Table& summary);

}  // namespace gradus::apps
