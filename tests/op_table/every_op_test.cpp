// One harness for every op in the table, on the cases of tests/fixtures/ops.txt.

#include <gradus/tests/op_table/compare_program.hpp>
#include <gradus/tests/support/tensors.hpp>

#include <set>

namespace gradus::test {
namespace {

using programs::Argument;
using programs::Arguments;
using programs::Program;

const std::set<std::string> random_ops = {"random",   "rand",      "randn",       "randint",
                                          "randperm", "bernoulli", "multinomial", "dropout"};

TEST(EveryOp, HasFixtures) {
  std::set<std::string> covered = random_ops;
  covered.insert("input");
  for (const Program& program : fixture_programs("ops")) covered.insert(program.steps.back().name);
  for (const auto& [name, op] : programs::op_table()) EXPECT_TRUE(covered.contains(name)) << name;
}

TEST(EveryOp, MatchesPyTorchInValueAndGradient) {
  for (const Program& program : fixture_programs("ops"))
    EXPECT_EQ(compare_with_pytorch(program), "") << program.name;
}

/// Checks the derivatives of a program's last tensor by its inputs. Returns false if it has none in f64.
bool check_derivatives(const Program& program, int order) {
  const std::vector<Tensor> first_run = program.prepare();
  const Tensor y = program.steps.back().run(first_run);
  if (!y.requires_grad() || y.dtype() != DType::f64 || program.name.find("float64") == std::string::npos)
    return false;
  std::vector<Tensor> leaves;
  leaves.reserve(program.gradients.size());
  for (const auto& [number, gradient] : program.gradients) leaves.push_back(first_run[number]);
  const auto rerun = [&](const std::vector<Tensor>& /*leaves*/) {
    std::vector<Tensor> results;
    results.reserve(program.steps.size());
    for (const programs::Step& step : program.steps) {
      results.push_back(step.name == "input" ? first_run[results.size()] : step.run(results));
    }
    return results.back();
  };
  return autograd::gradcheck(rerun, leaves, {.atol = 1e-6, .rtol = 1e-5, .order = order});
}

// These fused ops have no second derivative, and say so.
const std::set<std::string> first_order_only = {"lstm", "gru"};

TEST(EveryOp, PassesGradcheckAtFirstAndSecondOrder) {
  int checked = 0;
  for (const Program& program : fixture_programs("ops")) {
    SCOPED_TRACE(program.name);
    const programs::Step& step = program.steps.back();
    // A padding row changes the result and, by design, gets no gradient.
    if (step.name == "embedding" && step.arguments[2].kind != Argument::Kind::none) continue;
    const bool limited = first_order_only.contains(step.name);
    bool differentiable = false;
    EXPECT_NO_THROW(differentiable = check_derivatives(program, limited ? 1 : 2));
    if (differentiable && limited) {
      EXPECT_FAILS(check_derivatives(program, 2), step.name, "first derivative only");
    }
    checked += differentiable ? 1 : 0;
  }
  EXPECT_GT(checked, 350);
}

/// What a careless caller might pass in place of `right`.
std::vector<Argument> wrong_values(const Argument& right) {
  std::vector<Argument> wrong;
  const auto add = [&]<class Field>(Field Argument::* field,
                                    std::initializer_list<std::type_identity_t<Field>> values) {
    for (const Field& value : values) (wrong.emplace_back(right).*field) = value;
  };
  constexpr int64_t huge = int64_t{1} << 45;
  if (right.kind == Argument::Kind::tensor) {
    const Tensor x = right.x.detach();
    const DType type = x.dtype();
    add(&Argument::x,
        {Tensor(), x.to(DType::f32), x.to(DType::f64), x.to(DType::i64), x.to(DType::boolean), ones({}, type),
         ones({0}, type), ones({7}, type), ones({2, 0, 3}, type), ones({1, 1, 1, 1, 1, 1, 1, 2}, type),
         x.unsqueeze(-1), x.dim() > 0 ? x.slice(0, 0, 0) : x, x.dim() > 0 ? x.slice(-1, 0, 0) : x,
         x.dim() > 0 ? x.slice(-1, 1) : x, full_like(x, -1), full_like(x, huge), full_like(x, NAN)});
  } else if (right.kind == Argument::Kind::list) {
    add(&Argument::dims, {Shape(), Shape(0, 0), Shape(1, 1, 1, 1, 1, 1, 1, 1), Shape(huge, huge)});
    for (const int64_t entry :
         {int64_t{0}, int64_t{-1}, int64_t{-9}, int64_t{9}, huge, INT64_MAX, INT64_MIN}) {
      const Shape dims = right.dims.empty() ? Shape(0) : right.dims;
      add(&Argument::dims, {dims.with(0, entry), dims.with(-1, entry)});
    }
  } else if (right.kind != Argument::Kind::none) {
    add(&Argument::n, {0, -1, -9, 9, huge, INT64_MAX, INT64_MIN});
    add(&Argument::v, {0, -1, 1e300, INFINITY, NAN});
  }
  return wrong;
}

/// Whether the op took the arguments. Anything but a readable result and gradient, or an Error, fails the
/// test.
bool is_accepted(programs::Op op, const Arguments& arguments) {
  try {
    const Tensor y = op(arguments);
    if (y.numel() > 1'000'000) return true;  // a view of something small
    EXPECT_EQ(std::ssize(y.to_vector<double>()), y.numel());
    if (y.requires_grad()) y.backward(ones_like(y), {.retain_graph = true});
    return true;
  } catch (const Error& error) {
    EXPECT_GT(std::string_view(error.what()).size(), 10U);
    return false;
  }
}

TEST(EveryOp, SurvivesWrongArguments) {
  int refused = 0;
  for (const Program& program : fixture_programs("ops")) {
    if (!program.name.ends_with("contiguous")) continue;
    const programs::Op op = programs::op_table().at(program.steps.back().name);
    const Arguments right = program.steps.back().bind(program.prepare());
    for (std::size_t i = 0; i < right.size(); ++i) {
      for (int variant = 0; const Argument& wrong : wrong_values(right[i])) {
        SCOPED_TRACE(join(program.name, ", argument ", i, ", wrong value ", variant++));
        Arguments arguments = right;
        arguments[i] = wrong;
        bool accepted = false;
        EXPECT_NO_THROW(accepted = is_accepted(op, arguments));
        EXPECT_FALSE(accepted && i == 0 && wrong.kind == Argument::Kind::tensor && !wrong.x.defined());
        refused += accepted ? 0 : 1;
      }
    }
  }
  EXPECT_GT(refused, 3000);
}

}  // namespace
}  // namespace gradus::test
