// What a study found, as tables, sentences and a report.

#pragma once

#include <gradus/apps/command/compare/study.hpp>
#include <gradus/apps/support/report.hpp>

namespace gradus::apps::compare {

/// One row for each optimizer, for people to read.
Table summary_table(const Problem& problem, const Study& study);
/// One row for each run, at full precision.
Table runs_table(const Study& study);
/// What is predicted from what.
std::string task_text(const Problem& problem);
/// How the study was made, and what its figures mean.
std::string method_text(const Problem& problem, const Study& study);
/// Which optimizers refused the problem, and whose best rate is at the edge of those tried.
std::vector<std::string> caveats(const Study& study);

/// The page with all of that and the plots.
Report build_report(const std::string& source, const std::vector<std::string>& notes, const Problem& problem,
                    const Study& study);

}  // namespace gradus::apps::compare
