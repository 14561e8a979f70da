// The options of every subcommand that reads a table.

#pragma once

#include <gradus/apps/support/command_line.hpp>
#include <gradus/data/table/table.hpp>

namespace gradus::apps {

/// The options that say how a file is laid out.
void add_format_options(CLI::App& app, data::TableOptions& options);
/// Those, and the ones that say which columns are text or are left out.
void add_table_options(CLI::App& app, data::TableOptions& options);

/// Refuses to write `output` over `input`, under any of its names.
void check_is_not_input(const std::string& output, const std::string& input);

}  // namespace gradus::apps
