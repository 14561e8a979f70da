// Runs a program: parses its options with CLI11, and reports what goes wrong.

#include <gradus/apps/support/command_line.hpp>

#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <cmath>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <map>

#include <gradus/lib/core/error.hpp>
#include <gradus/lib/kernels/matmul/precision.hpp>

namespace gradus::apps {
namespace {

volatile std::sig_atomic_t pipe_closed = 0;

// By itself CLI11 reads 010 as 8 and -1 as a huge unsigned number, and lets nan through.
template <class T>
CLI::Validator strict_number(const char* expected) {
  const auto normalize = [expected](std::string& word) {
    T number{};
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error == std::errc::result_out_of_range) return word + " is out of range";
    if (error != std::errc() || end != word.data() + word.size() || !std::isfinite(number))
      return join("expected ", expected, ", got '", word, "'");
    word = join(number);
    return std::string();
  };
  return {normalize, ""};
}

void tighten_options(CLI::App& app) {
  const bool has_positional =
      !app.get_options([](CLI::Option* option) { return option->get_positional(); }).empty();
  for (CLI::Option* option : app.get_options()) {
    const std::string type = option->get_type_name();
    if (type.starts_with("INT")) option->transform(strict_number<std::int64_t>("an integer"));
    if (type.starts_with("UINT")) option->transform(strict_number<std::uint64_t>("an integer from 0 up"));
    if (type.starts_with("FLOAT")) option->transform(strict_number<double>("a number"));
    if (option->get_default_str() == "[]") option->default_str("");
    // Several words after an option could swallow a positional, so beside one the option must be repeated.
    if (has_positional && !option->get_positional()) option->allow_extra_args(false);
  }
}

}  // namespace

CLI::App_p make_app(const std::string& description, const std::string& examples) {
  auto app = std::make_shared<CLI::App>(description);
  app->footer(examples)->option_defaults()->always_capture_default();
  return app;
}

CLI::Validator between(double min, double max) {
  const auto check = [min, max](const std::string& word) {
    double number = 0;
    std::from_chars(word.data(), word.data() + word.size(), number);
    if (number < min) return join("expected at least ", min, ", got ", word);
    return number > max ? join("expected at most ", max, ", got ", word) : std::string();
  };
  return {check, ""};
}

CLI::Validator at_least(double min) { return between(min, HUGE_VAL); }

void add_precision_option(CLI::App& app) {
  const std::map<std::string, Precision> names{
      {"highest", Precision::highest}, {"high", Precision::high}, {"medium", Precision::medium}};
  const auto set = [names](const std::string& name) { set_float32_matmul_precision(names.at(name)); };
  app.add_option_function<std::string>("--precision", set,
                                       "Of matrix products; medium allows bfloat16 factors")
      ->check(CLI::IsMember(names))
      ->default_str("highest");
}

int run(CLI::App& app, int argc, char** argv, const std::function<void()>& body) {
  const std::string name = std::filesystem::path(argv[0]).filename();
  app.name(name);
  tighten_options(app);
  // A reader that has seen enough, as `head` has, must not end the work.
  std::signal(SIGPIPE, [](int /*signal*/) { pipe_closed = 1; });
  try {
    app.parse(argc, argv);
    body();
    if ((std::fflush(stdout) != 0 || std::ferror(stdout) != 0) && pipe_closed == 0)
      fail("could not write to standard output");
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    std::cerr << name << ": " << error.what() << "\n'" << name << " --help' lists the options.\n";
    return 2;
  } catch (const std::exception& error) {
    std::cerr << name << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace gradus::apps
