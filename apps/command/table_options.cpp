// Binds the table options to data::TableOptions.

#include <gradus/apps/command/table_options.hpp>

#include <filesystem>

namespace gradus::apps {
namespace {

char separator_named(const std::string& word) {
  if (word == "tab" || word == "\\t") return '\t';
  if (word == "space") return ' ';
  if (word.size() != 1) throw CLI::ValidationError("--separator", "expected one character, 'tab' or 'space'");
  return word.front();
}

// --NAME and --no-NAME
void add_switch(CLI::App& app, const std::string& name, std::optional<bool>& value, const char* yes,
                const char* no) {
  CLI::Option* on = app.add_flag_callback("--" + name, [&value] { value = true; }, yes);
  app.add_flag_callback("--no-" + name, [&value] { value = false; }, no)->excludes(on);
}

}  // namespace

void add_format_options(CLI::App& app, data::TableOptions& options) {
  app.add_option_function<std::string>(
      "--separator", [&options](const std::string& word) { options.separator = separator_named(word); },
      "Between cells: a character, 'tab' or 'space'; by default worked out");
  app.add_option_function<std::string>(
         "--decimal", [&options](const std::string& word) { options.decimal = word.front(); },
         "The decimal mark; by default worked out")
      ->check(CLI::IsMember({".", ","}));
  add_switch(app, "header", options.header, "The first row names the columns", "The first row holds values");
  add_switch(app, "multiline", options.multiline, "A quoted cell may hold lines that look like rows",
             "Each line is a row, whatever quotes it leaves open");
  app.add_option("--skip", options.skip, "Lines above the table to pass over")->check(at_least(0));
  app.add_option("--missing", options.missing,
                 "Words or numbers that stand for no value, besides NA and the like");
}

void add_table_options(CLI::App& app, data::TableOptions& options) {
  app.add_option("--ignore", options.ignore, "Columns to leave out");
  app.add_option("--text", options.text, "Columns to take as categories, though they hold numbers");
  add_format_options(app, options);
}

void check_is_not_input(const std::string& output, const std::string& input) {
  std::error_code either_is_missing;
  if (std::filesystem::equivalent(output, input, either_is_missing)) {
    fail("writing ", output, " would overwrite the input ", input, ": choose another name");
  }
}

}  // namespace gradus::apps
