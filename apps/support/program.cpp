#include <gradus/apps/support/program.hpp>

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <filesystem>

namespace gradus::apps {

std::vector<std::string> detail::split_at_commas(const std::vector<std::string>& words) {
  return CLI::detail::split(words.back(), ',');
}

int Program::run(int argc, char** argv, const std::function<void()>& body) const {
  const std::string name = std::filesystem::path(argv[0]).filename();
  CLI::App app(description_, name);
  app.footer(examples_);
  for (const Option& option : options_) {
    const auto assign = [&option](const std::vector<std::string>& words) {
      try {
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
    added->required(option.rules.required)->default_str(option.default_text)->type_name("VALUE");
    if (option.arity == Arity::many) added->expected(1, -1)->allow_extra_args();
    if (!option.rules.choices.empty()) added->check(CLI::IsMember(option.rules.choices));
  }

  try {
    app.parse(argc, argv);
    body();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail("could not write to standard output");
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    fmt::print(stderr, "{0}: {1}\n'{0} --help' lists the options.\n", name, error.what());
    return 2;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", name, error.what());
    return 1;
  }
}

}  // namespace gradus::apps
