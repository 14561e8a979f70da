#include <gradus/apps/command/table_options.hpp>

#include <filesystem>

namespace gradus::apps {

void TableFlags::add_format_to(Program& program) {
  program
      .option("--separator", separator_,
              "Between cells: a character, 'tab' or 'space'; by default worked out")
      .option("--decimal", decimal_, "The decimal mark; by default worked out", {.choices = {".", ","}})
      .option("--header", header_, "The first row names the columns")
      .option("--no-header", no_header_, "The first row holds values")
      .option("--multiline", multiline_, "A quoted cell may hold lines that look like rows")
      .option("--no-multiline", no_multiline_, "Each line is a row, whatever quotes it leaves open")
      .option("--skip", options_.skip, "Lines above the table to pass over", {.min = 0})
      .option("--missing", options_.missing,
              "Words or numbers that stand for no value, besides NA and the like");
}

void TableFlags::add_to(Program& program) {
  program.option("--ignore", options_.ignore, "Columns to leave out")
      .option("--text", options_.text, "Columns to take as categories, though they hold numbers");
  add_format_to(program);
}

data::TableOptions TableFlags::options() const {
  data::TableOptions options = options_;
  if (header_ && no_header_) fail("give either --header or --no-header");
  if (header_ || no_header_) options.header = header_;
  if (multiline_ || no_multiline_) options.multiline = multiline_;
  if (decimal_) options.decimal = decimal_->front();
  if (separator_ == "tab" || separator_ == "\\t") {
    options.separator = '\t';
  } else if (separator_ == "space") {
    options.separator = ' ';
  } else if (separator_) {
    if (separator_->size() != 1) fail("--separator: expected one character, 'tab' or 'space'");
    options.separator = separator_->front();
  }
  return options;
}

void check_is_not_input(const std::string& output, const std::string& input) {
  std::error_code either_is_missing;
  if (std::filesystem::equivalent(output, input, either_is_missing)) {
    fail("writing ", output, " would overwrite the input ", input, ": choose another name");
  }
}

}  // namespace gradus::apps
