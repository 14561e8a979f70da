#pragma once

#include <gradus/apps/support/program.hpp>
#include <gradus/data/table/table.hpp>

namespace gradus::apps {

/// The options of every subcommand that reads a table.
class TableFlags {
 public:
  /// Those that say how the file is laid out.
  void add_format_to(Program& program);
  /// Those, and the ones that say which columns are text or are left out.
  void add_to(Program& program);
  [[nodiscard]] data::TableOptions options() const;

 private:
  std::optional<std::string> separator_, decimal_;
  bool header_ = false, no_header_ = false, multiline_ = false, no_multiline_ = false;
  data::TableOptions options_;
};

/// Refuses to write `output` over `input`, under any of its names.
void check_is_not_input(const std::string& output, const std::string& input);

}  // namespace gradus::apps
