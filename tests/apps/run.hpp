#pragma once

//   const auto result = run({"gradus", "trace", "--steps", "5"}, {.directory = folder});
//   EXPECT_THAT(result, succeeds());                 // or is_refused("part of the message")
//   EXPECT_THAT(result.out, HasSubstr("adam"));

#include <gmock/gmock.h>

#include <gradus/apps/support/process.hpp>

namespace gradus::apps {

inline void PrintTo(const ProcessResult& result, std::ostream* out) {
  *out << "status " << result.status << "\n" << result.out << result.err;
}

}  // namespace gradus::apps

namespace gradus::test {

/// The path of the built command ("gradus") or of an example, for an apps::Process that is to be signalled.
inline std::string program_path(const std::string& name) { return GRADUS_PROGRAM_DIR "/" + name; }

inline apps::ProcessResult run(std::vector<std::string> command, const apps::ProcessOptions& options = {}) {
  command.at(0) = program_path(command.at(0));
  return apps::Process(command, options).wait();
}

inline auto succeeds() { return testing::Field("status", &apps::ProcessResult::status, 0); }

/// Ended by an error that says `part`, and not by a crash.
inline auto is_refused(const std::string& part) {
  return testing::AllOf(testing::Field("status", &apps::ProcessResult::status, testing::AnyOf(1, 2)),
                        testing::Field("err", &apps::ProcessResult::err, testing::HasSubstr(part)));
}

}  // namespace gradus::test
