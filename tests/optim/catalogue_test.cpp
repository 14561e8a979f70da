#include <gradus/tests/optim/signum.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

std::string settings_of(const std::string& spec) { return optim::make(spec, {zeros({1})})->settings(); }

TEST(Catalogue, ASpecSetsOptionsByName) {
  EXPECT_EQ(settings_of("momentum"), "lr=0.01,beta=0.9,weight_decay=0,nesterov=false,maximize=false");
  EXPECT_EQ(settings_of(" Momentum: beta = .5, lr=2e-1,nesterov=1"),
            "lr=0.2,beta=0.5,weight_decay=0,nesterov=true,maximize=false");
  EXPECT_EQ(settings_of("signum:beta=0.25"), "lr=0.01,beta=0.25");
  EXPECT_EQ(optim::parse_spec("schedule_free").entry.name, "schedule-free");
  EXPECT_TRUE(optim::parse_spec("adam:eps=1, lr=2").sets("lr"));
  EXPECT_FALSE(optim::parse_spec("adagrad:lr_decay=2").sets("lr"));
}

TEST(Catalogue, ABadSpecSaysWhatWouldDo) {
  EXPECT_FAILS(optim::parse_spec("adan"), "unknown optimizer 'adan'", "adam, adamw", "signum");
  EXPECT_FAILS(optim::parse_spec("adam:rate=1"), "no option 'rate'", "lr, beta1, beta2");
  EXPECT_FAILS(optim::parse_spec("adam:lr"), "option=value");
  EXPECT_FAILS(optim::parse_spec("adam:lr=0,01"), "option=value", "'01'");
  EXPECT_FAILS(optim::parse_spec("adam:lr=1x"), "lr must be a number, got '1x'");
  EXPECT_FAILS(optim::parse_spec("adam:lr=1e999"), "lr must be a number");
  EXPECT_FAILS(optim::parse_spec("adam:lr=1,lr=2"), "lr is given twice");
  EXPECT_FAILS(optim::parse_spec("adam:amsgrad=yes"), "true or false");
  EXPECT_FAILS(optim::parse_spec("muon:ns_steps=2.5"), "whole number");
  EXPECT_FAILS(optim::Spec().make({zeros({1})}), "empty");
}

TEST(Catalogue, RefusesBadAndTakenNames) {
  EXPECT_FAILS(optim::add_to_catalogue<Signum>("adam"), "'adam' is taken");
  EXPECT_FAILS(optim::add_to_catalogue<Signum>("a:b"), "lower-case");
  EXPECT_FAILS(optim::add_to_catalogue({.name = "hollow", .summary = ""}), "no function");
}

TEST(Catalogue, AnySettingsReadBackExactly) {
  Generator random(0);
  for (int trial = 0; trial < 200; ++trial) {
    const optim::Adam adam(
        {zeros({1})},
        {.lr = std::exp(30 * random.normal()), .beta1 = random.uniform(), .amsgrad = random.below(2) == 1});
    const auto copy = optim::make("adam:" + adam.settings(), {zeros({1})});
    EXPECT_EQ(copy->lr(), adam.lr());
    EXPECT_EQ(copy->option("beta1"), adam.options().beta1);
    EXPECT_EQ(copy->option("amsgrad") == 1, adam.options().amsgrad);
  }
}

}  // namespace
}  // namespace gradus::test
