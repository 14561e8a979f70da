#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>
#include <gradus/train/fit_checks.hpp>

#include <functional>

namespace gradus::test {
namespace {

/// What fit does with its first batch.
void first_batch(nn::Module& model, const Parameters& optimized, const std::function<Tensor()>& loss) {
  const optim::SGD sgd(optimized, {.lr = 0.1});
  train::detail::WiringCheck check(model, sgd);
  loss().backward();
  check.finish();
}

void first_batch(nn::Module& model, const Parameters& optimized) {
  first_batch(model, optimized, [&] { return sum(model(ones({4, 2}))); });
}

struct Jitter : nn::Layer<Jitter> {
  Tensor forward(const Tensor& x) const { return is_training() ? x + randn_like(x) : x; }
};

/// It lists all of its members but one.
struct Wired : nn::Layer<Wired> {
  explicit Wired(std::string name = "") : forgotten(std::move(name)) {}

  Tensor forward(const Tensor& x) const { return head(jitter(body(x) * gain + shift)); }
  void members(nn::Visitor& visit) override {
    visit("body", body);
    visit("spare", spare);
    if (forgotten != "head") visit("head", head);
    if (forgotten != "jitter") visit("jitter", jitter);
    if (forgotten != "gain") visit("gain", gain);
  }

  std::string forgotten;
  nn::Linear body{2, 3}, head{3, 2}, spare{2, 2};
  Jitter jitter;
  Tensor gain = nn::parameter(ones({3})), shift = ones({3});
};

TEST(WiringCheck, FindsWhatMembersForgot) {
  for (const auto& [name, use] :
       {std::pair("head", "calls a Linear(3, 2)"), std::pair("jitter", "calls a Jitter()"),
        std::pair("gain", "passes a parameter of shape [3]")}) {
    Wired net(name);
    const std::string expected = join("Wired: forward() ", use);
    EXPECT_FAILS(first_batch(net, net.parameters()), expected);
    EXPECT_FAILS(nn::check(net, ones({2})), expected);
  }
}

TEST(WiringCheck, FindsAForgottenLayerWhenTheModelIsNotCalledAsOne) {
  for (const char* name : {"head", "jitter"}) {
    Wired net(name);
    EXPECT_FAILS(first_batch(net, net.parameters(), [&] { return sum(net.forward(ones({2}))); }),
                 "Wired: forward() calls a");
  }
}

TEST(WiringCheck, FindsWhatALambdaCaptures) {
  const Tensor gain = nn::parameter(ones({2}));
  nn::Sequential scaled(nn::Linear(2, 2), nn::Lambda([gain](const Tensor& x) { return x * gain; }));
  EXPECT_FAILS(first_batch(scaled, scaled.parameters()), "Sequential.1 (Lambda)", "shape [2]");
  nn::Sequential mapped(nn::Linear(2, 2),
                        nn::Lambda([f = nn::Linear(2, 5)](const Tensor& x) { return f(x); }));
  EXPECT_FAILS(first_batch(mapped, mapped.parameters()), "Sequential.1 (Lambda)", "Linear(2, 5)");
}

TEST(WiringCheck, AnUnlistedWeightThatTheOptimizerHoldsTrainsButIsNotSaved) {
  Wired net("gain");
  Parameters all = net.parameters();
  all.emplace_back(net.gain);
  first_batch(net, all);
  EXPECT_FAILS(nn::save(net, "never_written.safetensors"), "would lack a parameter that Wired uses");
}

TEST(WiringCheck, FindsAnOptimizerOfOtherTensors) {
  Wired net;
  EXPECT_FAILS(first_batch(net, Wired().parameters()), "another model");
  const Parameters named = net.parameters(), bare{net.body.weight, net.head.weight};
  net.head = nn::Linear(3, 2);
  EXPECT_FAILS(first_batch(net, bare), "Wired.head.weight was replaced");
  net.head = nn::Linear(3, 7);
  EXPECT_FAILS(first_batch(net, named), "Wired.head.weight was replaced");
}

TEST(WiringCheck, AcceptsWhatIsDeliberate) {
  Wired net, teacher;
  const Tensor x = ones({2}), temperature = nn::parameter(ones({})), points = ones({2}).requires_grad_();
  EXPECT_NO_THROW(first_batch(net, net.head.parameters()));
  EXPECT_NO_THROW(first_batch(net, net.parameters(), [&] { return mse_loss(teacher(net(x)), teacher(x)); }));
  EXPECT_NO_THROW(first_batch(net, net.parameters(), [&] { return sum(net(points) * points); }));
  EXPECT_NO_THROW(first_batch(net, {temperature}, [&] { return sum(net(x) / temperature); }));
  EXPECT_NO_THROW(first_batch(net, {net.head.weight, temperature}));

  Wired frozen("head"), quiet("jitter");
  frozen.head.requires_grad_(false);
  quiet.jitter.eval();
  EXPECT_NO_THROW(first_batch(frozen, frozen.parameters()));
  EXPECT_NO_THROW(first_batch(quiet, quiet.parameters()));

  nn::Sequential local(nn::Linear(2, 2),
                       nn::Lambda([](const Tensor& h) { return h * ones({2}).requires_grad_(); }));
  EXPECT_NO_THROW(first_batch(local, local.parameters()));
}

TEST(WiringCheck, AcceptsAnInputThatComesInAContainer) {
  struct Pairs : nn::Layer<Pairs> {
    nn::Linear map{2, 1};
    Tensor forward(const std::vector<Tensor>& x) const { return map(x[0] * x[1]); }
    void members(nn::Visitor& visit) override { visit("map", map); }
  };
  Pairs net;
  const std::vector inputs{ones({2}).requires_grad_(), ones({2})};
  EXPECT_NO_THROW(first_batch(net, net.parameters(), [&] { return sum(net(inputs)); }));
}

TEST(WiringCheck, ChangesNoGradientAndNoDraw) {
  Wired net;
  manual_seed(1);
  sum(net(ones({4, 2}))).backward();
  const Tensor gradient = net.head.weight.grad();
  const Generator::State draws = default_generator().state();
  net.zero_grad();
  manual_seed(1);
  first_batch(net, net.parameters());
  EXPECT_THAT(net.head.weight.grad(), is_identical(gradient));
  EXPECT_EQ(default_generator().state(), draws);
}

}  // namespace
}  // namespace gradus::test
