// The reader loses no row, and merges no values, without saying so.

#include <gradus/data/table/table.hpp>

#include <gradus/tests/support/files.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

class TableRows : public testing::Test {
 protected:
  data::Table read(const std::string& bytes, const data::TableOptions& options = {}) const {
    return data::read_table(folder.write("rows.csv", bytes), options);
  }

  TemporaryFolder folder;
};

TEST_F(TableRows, ASparseFirstRowIsNoTitleAndNoHeader) {
  for (const char* first : {"Oslo,,", "Oslo,NA,NA", "NA,NA,NA", ",,5", "Lima,,\nRome,,"}) {
    const std::string bytes = join(first, "\nBergen,1,0\nBodo,2,0\n");
    EXPECT_EQ(read(bytes).rows(), std::ranges::count(bytes, '\n')) << first;
  }
  EXPECT_EQ(read("Lima,\nOslo,1\nRome,2\n").rows(), 3);
  EXPECT_EQ(read("Oslo,flat,1\n\nBergen,house,\nBodo,flat,1\n").rows(), 3);
  EXPECT_EQ(read("town,kind,a\n\nOslo,flat,\nBodo,flat,1\n").columns[2].name, "a");
}

TEST_F(TableRows, TitlesAndEmptyLinesAreCounted) {
  const std::string bytes = "Prices,,\n\na,b,c\n1,2,3\n,,\n\n4,5,6\n";
  EXPECT_EQ(read(bytes).skipped_lines, 4);
  const data::Table kept = read(bytes, {.keep_empty_rows = true});
  EXPECT_EQ(kept.skipped_lines, 3);
  EXPECT_EQ(kept.rows(), 3);
  EXPECT_EQ(read("Prices,,\n1,2,3\n4,5,6\n").skipped_lines, 1);
  EXPECT_EQ(read(",\n1,2\n", {.keep_empty_rows = true}).rows(), 2);
  EXPECT_EQ(read("x\n1\n\"\"\n2\n").columns[0].missing, 1);
}

TEST_F(TableRows, AHeaderThatLacksTheRowLabelsNameIsRefused) {
  for (const char* bytes : {"a,b\nr1,1.5,2\nr2,3,4\n", "a,b\nr1,red,big\nr2,blue,small\n", "a\nr1,5\nr2,6\n",
                            "\"a\" \"b\"\n\"1\" 1.5 2\n\"2\" 3 4\n", "a,b\n\nr1,1,2\n\nr2,3,4\n"}) {
    EXPECT_FAILS(read(bytes), "line 1,", "row labels");
    EXPECT_FAILS(read(bytes, {.header = true}), "line 1,", "row labels");
  }
}

TEST_F(TableRows, StrayQuotesSwallowNoRows) {
  EXPECT_THAT(read("note,a\nx,1\n\",2\n\",3\n\",4\nz,5\n").column("a"), has_values({1, 2, 3, 4, 5}));
  EXPECT_THAT(read("a,note\r\n1,x\r\n2,\"\r\n3,\"\r\n4,z\r\n").column("a"), has_values({1, 2, 3, 4}));
  const std::string inches = "a,note\n1,\"big\n2,x\n3,6\"\n4,z\n";
  EXPECT_FAILS(read(inches), "line 2", "line 4", "--no-multiline");
  EXPECT_THAT(read(inches, {.multiline = false}).column("a"), has_values({1, 2, 3, 4}));
  EXPECT_THAT(read(inches, {.multiline = true}).column("a"), has_values({1, 4}));
  EXPECT_THAT(read("a,address\n1,\"Main St\nOslo, Norway\"\n2,\"\nRome\"\n").column("a"), has_values({1, 2}));
}

TEST_F(TableRows, DistinctIntegersStayDistinct) {
  EXPECT_FAILS(read("t\n16777216\n16777217\n"), "line 3", "'16777217' and 16777216", "DType::f64");
  EXPECT_FAILS(read("t\n-1700000001.0\n-1.700000031e+09\n"), "line 3", "same f32");
  EXPECT_THAT(read("t\n1700000001\n1700000031\n", {.dtype = DType::f64}).values,
              has_values({1700000001, 1700000031}, exactly));
  const std::string ids = "id\n9007199254740993\n9007199254740992\n";
  EXPECT_FAILS(read(ids, {.dtype = DType::f64}), "line 3", "same f64", "--text");
  EXPECT_EQ(read(ids, {.text = {"id"}}).columns[0].categories.size(), 2);
  // Rounding that merges nothing is what f32 is asked for.
  EXPECT_EQ(read("n\n123456789\n987654321\n123456789.0\n6.02e23\n").rows(), 4);
}

}  // namespace
}  // namespace gradus::test
