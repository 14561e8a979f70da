// What every program adds to CLI11: strict numbers, and errors in one line with a failing status.
//
//   int main(int argc, char** argv) {
//     int epochs = 10;
//     const auto app = apps::make_app("Fits a line.");
//     app->add_option("--epochs", epochs, "Passes over the data")->check(apps::at_least(1));
//     return apps::run(*app, argc, argv, [&] { fit(epochs); });
//   }

#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <string>

namespace gradus::apps {

inline constexpr const char* optimizer_help = "NAME or NAME:OPTION=VALUE,...";

/// An App whose help shows the defaults and ends with `examples`. Making it here and parsing in run() keeps
/// most of CLI11's code in one translation unit.
CLI::App_p make_app(const std::string& description, const std::string& examples = {});

/// Like CLI::Range, with a message that is fit to read.
CLI::Validator between(double min, double max);
CLI::Validator at_least(double min);

/// Adds --precision, which calls set_float32_matmul_precision().
void add_precision_option(CLI::App& app);

/// Parses the command line, then calls `body`. Returns main's status: 0, 1 if `body` threw, 2 for bad usage.
int run(CLI::App& app, int argc, char** argv, const std::function<void()>& body);

}  // namespace gradus::apps
