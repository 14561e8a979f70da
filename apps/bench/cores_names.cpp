// Names the functions on a call stack, with binutils' addr2line.
#include <gradus/apps/bench/cores.hpp>

#include <gradus/apps/support/process.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <filesystem>
#include <map>
#include <set>
#include <sstream>

namespace gradus::bench {
namespace {

/// "Shares::finish" for "long gradus::(anonymous namespace)::Shares::finish<T>(int) const", and nothing for a
/// function that is not gradus's. A lambda gets the name of the function that it is in.
std::string short_name(std::string_view symbol) {
  std::string outside_brackets;
  int depth = 0;
  for (const char c : symbol) {
    if (std::string_view("<({[").find(c) != std::string_view::npos) ++depth;
    if (depth == 0) outside_brackets += c == ':' ? ' ' : c;
    if (std::string_view(">)}]").find(c) != std::string_view::npos && depth > 0) --depth;
  }
  const std::size_t start = outside_brackets.rfind("gradus  ");
  if (start == std::string::npos || outside_brackets.find("std  ", start) != std::string::npos) return {};

  const std::set<std::string> unsaid{"gradus", "kernel", "detail", "bench", "operator", "const", "_FUN"};
  std::istringstream words(outside_brackets.substr(start));
  std::string name;
  for (std::string word; words >> word;) {
    const bool is_generated = word.starts_with('$') || word.starts_with("N_");  // a lambda, a SIMD target
    if (!unsaid.contains(word) && !is_generated) name += (name.empty() ? "" : "::") + word;
  }
  return name;
}

std::map<void*, std::string> function_names(const std::vector<CallStack>& stacks) {
  struct Queries {
    std::vector<void*> addresses;
    std::string offsets;
  };
  std::map<std::string, Queries> by_file;
  std::map<void*, std::string> names;
  for (const CallStack& stack : stacks) {
    for (void* address : stack) {
      Dl_info info{};
      link_map* object = nullptr;
      if (!names.try_emplace(address).second) continue;
      if (dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) continue;
      Queries& queries = by_file[*object->l_name != '\0' ? object->l_name : "/proc/self/exe"];
      queries.addresses.push_back(address);
      // The call is just before the address that it returns to.
      queries.offsets +=
          fmt::format("{:x}\n", reinterpret_cast<std::uintptr_t>(address) - object->l_addr - 1);
    }
  }
  for (const auto& [file, queries] : by_file) {
    const apps::ProcessResult result =
        apps::Process({"addr2line", "-f", "-C", "-e", std::filesystem::canonical(file)},
                      {.input = queries.offsets})
            .wait();
    if (result.status != 0) fail("addr2line: ", result.err);
    std::istringstream lines(result.out);
    for (void* address : queries.addresses) {
      std::string symbol, place;
      getline(getline(lines, symbol), place);
      names[address] = short_name(symbol);
    }
  }
  return names;
}

}  // namespace

std::vector<std::string> describe(const std::vector<CallStack>& stacks, int depth) {
  const std::map<void*, std::string> names = function_names(stacks);
  std::vector<std::string> descriptions;
  for (const CallStack& stack : stacks) {
    std::set<std::string> unsaid{"",
                                 "time_region",
                                 "run_in_parallel",
                                 "parallel_for",
                                 "parallel_ranges",
                                 "Ranges::run",
                                 "parallel_sum",
                                 "with_type",
                                 "with_real_type"};
    std::string& text = descriptions.emplace_back();
    for (int said = 0; void* address : stack) {
      const std::string& name = names.at(address);
      if (said < depth && unsaid.insert(name).second) text += (said++ > 0 ? " < " : "") + name;
    }
  }
  return descriptions;
}

}  // namespace gradus::bench
