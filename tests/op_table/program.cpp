#include <gradus/tests/op_table/program.hpp>

#include <algorithm>
#include <sstream>

namespace gradus::programs {
namespace {

Argument parse_argument(const std::string& word) {
  using Kind = Argument::Kind;
  if (word == "none") return {};
  if (word[0] == '#') return {.kind = Kind::tensor, .n = std::stoll(word.substr(1))};
  if (word[0] != '[') {
    const double value = std::strtod(word.c_str(), nullptr);
    const bool whole = word.find_first_not_of("-0123456789") == std::string::npos;
    return {.kind = whole ? Kind::whole : Kind::real, .n = whole ? std::stoll(word) : 0, .v = value};
  }
  Argument list{.kind = Kind::list};
  std::istringstream entries(word.substr(1, word.size() - 2));
  for (std::string entry; std::getline(entries, entry, ',');) {
    list.values.push_back(std::strtod(entry.c_str(), nullptr));
    if (list.dims.size() < Shape::max_rank) list.dims.push_back(Scalar(list.values.back()).as<int64_t>());
  }
  return list;
}

}  // namespace

Arguments Step::bind(const std::vector<Tensor>& results) const {
  Arguments bound = arguments;
  for (Argument& argument : bound) {
    if (argument.kind == Argument::Kind::tensor) argument.x = results.at(argument.n);
  }
  return bound;
}

std::vector<Tensor> Program::prepare() const {
  std::vector<Tensor> results;
  while (results.size() + 1 < steps.size()) results.push_back(steps[results.size()].run(results));
  return results;
}

std::vector<Program> read_programs(std::istream& text) {
  std::vector<Program> programs;
  for (std::string line; std::getline(text, line);) {
    std::istringstream words(line);
    std::string keyword;
    if (!(words >> keyword) || keyword == "//") continue;
    if (keyword == "program") {
      programs.push_back({line.substr(keyword.size() + 1)});
      continue;
    }
    if (programs.empty()) fail("expected a line `program NAME`, got `", line, "`");
    Arguments a;
    for (std::string word; words >> word;) a.push_back(parse_argument(word));
    Program& program = programs.back();
    if (keyword == "gives") {
      program.steps.back().expected = tensor(a.at(2).values, a[1].dtype()).reshape(a[0].dims);
    } else if (keyword == "refused") {
      program.steps.back().refused = true;
    } else if (keyword == "gradient") {
      program.gradients[a.at(0).n] = a.at(1).values;
    } else {
      program.steps.push_back({keyword, std::move(a)});
    }
  }
  return programs;
}

Tensor output_weights(const Tensor& y) {
  std::vector<double> weights(y.numel());
  for (int64_t i = 0; i < y.numel(); ++i) weights[i] = (i * 7 % 11 - 4.5) / 4;
  return tensor(weights, y.dtype()).reshape(y.shape());
}

}  // namespace gradus::programs
