#include <gradus/apps/support/program.hpp>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <csignal>
#include <filesystem>
#include <iostream>

namespace gradus::apps {
namespace {

volatile std::sig_atomic_t pipe_closed = 0;

std::string choices_of(const OptionRules& rules) { return CLI::detail::join(rules.choices, "|"); }

void check_choices(const std::vector<std::string>& words, const OptionRules& rules) {
  for (const std::string& word : words) {
    if (!rules.choices.empty() && std::ranges::count(rules.choices, word) == 0) {
      fail("expected ", choices_of(rules), ", got '", word, "'");
    }
  }
}

}  // namespace

std::vector<std::string> detail::split_at_commas(const std::vector<std::string>& words) {
  return CLI::detail::split(CLI::detail::join(words, ","), ',');
}

int Program::run(int argc, char** argv, const std::function<void()>& body) const {
  const std::string name = std::filesystem::path(argv[0]).filename();
  CLI::App app(description_, name);
  app.footer(examples_);
  const auto is_positional = [](const Option& option) { return !option.name.starts_with('-'); };
  const bool has_positional = std::ranges::any_of(options_, is_positional);
  for (const Option& option : options_) {
    const auto assign = [&option](const std::vector<std::string>& words) {
      try {
        check_choices(words, option.rules);
        option.assign(words);
      } catch (const Error& error) {
        throw CLI::ValidationError(option.name, error.what());
      }
      return true;
    };
    if (option.arity == Arity::none) {
      app.add_option(option.name, assign, option.help)->expected(0);
      continue;
    }
    CLI::Option* added = app.add_option(option.name, assign, option.help);
    added->required(option.rules.required)->default_str(option.default_text);
    added->type_name(option.rules.choices.empty() ? "VALUE" : choices_of(option.rules));
    if (option.arity != Arity::many) continue;
    // Several words after an option could swallow a positional, so beside one the option must be repeated.
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (is_positional(option) || !has_positional) added->expected(1, -1)->allow_extra_args();
  }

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
