// copy_state on a model whose tensors overlap.
#include <gradus/gradus.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

struct TableWithRowViews : nn::Module {
  explicit TableWithRowViews(double value) : table(full({3, 2}, value)) {}

  void members(nn::Visitor& visit) override {
    visit("first_row", first_row);
    visit("last_row", last_row);
    visit("table", table);
  }

  Tensor table, first_row = table[0], last_row = table[2];
};

TEST(CopyState, MovesEachElementOfOverlappingTensorsOnce) {
  for (const double tau : {1.0, 0.25}) {
    TableWithRowViews target(0);
    nn::copy_state(target, TableWithRowViews(8), tau);
    EXPECT_EQ(target.table.to_vector<double>(), std::vector<double>(6, 8 * tau));
  }
}

}  // namespace
}  // namespace gradus::test
