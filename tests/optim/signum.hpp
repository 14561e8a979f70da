#pragma once

#include <gradus/gradus.hpp>

// An optimizer as a user would write it.
namespace gradus::test {

struct SignumOptions {
  double lr = 0.01, beta = 0.9;
  void members(optim::Visitor& visit) {
    visit("lr", lr);
    visit("beta", beta, optim::fraction);
  }
};

struct Signum : optim::Algorithm<SignumOptions> {
  using Algorithm::Algorithm;
  [[nodiscard]] optim::Layout layout(const Tensor& /*p*/, const Options& /*o*/) const override {
    return {"average"};
  }
  void update(const Tensor& p, const Tensor& grad, optim::State& state, const Options& o) override {
    state["average"] = o.beta * state["average"] + (1 - o.beta) * grad;
    p -= o.lr * sign(state["average"]);
  }
};

inline const bool signum_is_listed = optim::add_to_catalogue<Signum>("signum");

/// A spec for every algorithm in the catalogue, Signum included, and for the options that add state.
inline std::vector<std::string> every_optimizer() {
  std::vector<std::string> specs{"sgd:momentum=0.9,dampening=0.1", "rmsprop:centered=true,momentum=0.5"};
  for (const optim::Entry& entry : optim::catalogue()) {
    specs.push_back(entry.name + (entry.name == "newton"  ? ":damping=1"
                                  : entry.name == "lbfgs" ? ":max_iter=2,history_size=3"
                                  : entry.name == "soap"  ? ":precondition_frequency=3"
                                                          : ""));
  }
  return specs;
}

/// The spec as GoogleTest allows a name.
inline std::string test_name(std::string spec) {
  for (char& c : spec) c = std::isalnum(static_cast<unsigned char>(c)) != 0 ? c : '_';
  return spec;
}

}  // namespace gradus::test
