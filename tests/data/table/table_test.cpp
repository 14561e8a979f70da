#include <gradus/data/table/table.hpp>

#include <charconv>
#include <locale>

#include <gradus/tests/data/gzip.hpp>
#include <gradus/tests/support/tensors.hpp>

namespace gradus::test {
namespace {

using namespace std::string_literals;

data::Table table_from(const std::string& bytes, data::TableOptions options = {}) {
  static const TemporaryFolder folder;
  options.dtype = DType::f64;
  return data::read_table(folder.write("table.csv", bytes), options);
}

// "a|b / 1|red / NA|blue", with brackets around text.
std::string shown(const std::string& bytes, const data::TableOptions& options = {}) {
  const data::Table table = table_from(bytes, options);
  std::string text;
  for (const data::Column& column : table.columns) text += join(text.empty() ? "" : "|", column.name);
  for (std::size_t i = 0; const double cell : table.values.to_vector<double>()) {
    const data::Column& column = table.columns[i++ % table.columns.size()];
    text += &column == table.columns.data() ? " / " : "|";
    text += std::isnan(cell)            ? "NA"
            : column.categories.empty() ? join(cell)
                                        : join('[', column.categories[static_cast<int>(cell)], ']');
  }
  return text;
}

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST(Table, EveryWayOfSavingGivesTheCleanFilesResult) {
  for (const char* bytes : {
           "size,town,price\n1.5,New York,1200\n-2,Oslo,30.25\n",
           "size,town,price\n1.5,New York,1200\n-2,Oslo,30.25",
           "\ufeffsize,town,price\r\n1.5,New York,1200\r\n-2,Oslo,30.25\r\n",
           "size,town,price\r1.5,New York,1200\r-2,Oslo,30.25\r",
           "size\ttown\tprice\n1.5\tNew York\t1200\n-2\tOslo\t30.25\n",
           "size|town|price\n1.5|New York|1200\n-2|Oslo|30.25\n",
           "size;town;price\n1,5;New York;1200\n-2;Oslo;30,25\n",
           "sep=;\nsize;town;price\n1,50;New York;1.200,00\n\u22122;Oslo;30,25\n",
           "size;town;price\n1,5;New York;1\u202f200\n-2;Oslo;30,25\n",
           "size,town,price\n\"1,5\",New York,1200\n-2,Oslo,\"30,25\"\n",
           "size,town,price\n+1.5,New York,\"1,200\"\n-2.,Oslo,3.025E1\n",
           "  size  town        price\n   1.5  \"New York\"   1200 \n  -2\tOslo        30.25\n",
           "size town price\n1,5 \"New York\" 1200\n-2 Oslo 30,25\n",
           "\"size\", \"town\" ,\"price\"\n\"1.5\", \"New York\",\"1200\"\n -2 , Oslo\u00a0, 30.25 \n",
           "size,town,price,\n1.5,New York,1200,\n-2,Oslo,30.25,\n",
           "size,town,price\n1.5,New York,1200,,\n-2,Oslo,30.25,,\n",
           "\n\nsize,town,price\n\n1.5,New York,1200\n,,\n  \n-2,Oslo,30.25\n\n,,\n",
           "Prices of 2024\nsize,town,price\n1.5,New York,1200\n-2,Oslo,30.25\n",
           "Prices,,\nBy the office,,\n,,\nsize,town,price\n1.5,New York,1200\n-2,Oslo,30.25\n",
           "Prices, by town, 2024\n\nsize,town,price\n1.5,New York,1200\n-2,Oslo,30.25\n",
           "\"Best\" prices\nYear,2024\nsize,town,price\n1.5,New York,1200\n-2,Oslo,30.25\n",
           "# size,town,price\n1.5,New York,1200\n-2,Oslo,30.25\n",
       }) {
    EXPECT_EQ(shown(bytes), "size|town|price / 1.5|[New York]|1200 / -2|[Oslo]|30.25") << bytes;
  }
}

TEST(Table, TellsWhetherThereIsAHeader) {
  for (const char* bytes : {"1.5,2\n3,4\n", "1,5;2\n3;4\n", "1.5 2\n3 4\n", "Results\n\n1.5,2\n3,4\n"}) {
    EXPECT_EQ(shown(bytes), "1|2 / 1.5|2 / 3|4") << bytes;
  }
  EXPECT_EQ(shown("red,1\nblue,2\n"), "1|2 / [red]|1 / [blue]|2");
  EXPECT_EQ(shown("red,1\n"), "1|2 / [red]|1");
  EXPECT_EQ(shown("colour,size\nred,big\n"), "colour|size / [red]|[big]");
  EXPECT_EQ(shown("red,big\nred,small\n"), "1|2 / [red]|[big] / [red]|[small]");
  EXPECT_EQ(shown(",a\n0,5\n1,6\n"), "1|a / 0|5 / 1|6");
  EXPECT_EQ(shown("x\n1.5\n2\n"), "x / 1.5 / 2");
  EXPECT_EQ(shown("Na,K\n1,2\n"), "Na|K / 1|2");
}

TEST(Table, WhatIsAmbiguousNamesThePlaceAndTheOptionThatSettlesIt) {
  EXPECT_FAILS(shown("a;b\n1;1,234\n"), "table.csv, line 2, column 2 ('b')", "'1,234'", "--decimal");
  EXPECT_FAILS(shown("a;b\n1;1.234\n"), "line 2, column 2", "--decimal");
  EXPECT_EQ(shown("a;b\n1;1,234\n", {.decimal = ','}), "a|b / 1|1.234");
  EXPECT_EQ(shown("a;b\n1;1,234\n", {.decimal = '.'}), "a|b / 1|1234");
  EXPECT_FAILS(shown("a;b\n1,5;2,5\n3.5;4\n"), "line 3, column 1", "another decimal mark");

  EXPECT_FAILS(shown("x,2020\n1,2\n"), "line 1", "'2020' in column 2", "--header or --no-header");
  EXPECT_EQ(shown("x,2020\n1,2\n", {.header = true}), "x|2020 / 1|2");
  EXPECT_FAILS(shown("0,1,2\n0.5,0.6,0.7\n"), "line 1", "--header");

  EXPECT_FAILS(shown("x\n1,5\n2,5\n"), "line 1", "--separator");
  EXPECT_EQ(shown("x\n1,5\n2,5\n", {.decimal = ','}), "x / 1.5 / 2.5");
  EXPECT_FAILS(shown("sale price size\n1 2\n3 4\n"), "line 1, column 3", "--skip");
  EXPECT_EQ(shown("sale price size\n1 2\n3 4\n", {.skip = 1}), "1|2 / 1|2 / 3|4");
  EXPECT_EQ(shown("1:2\n3:4\n", {.separator = ':'}), "1|2 / 1|2 / 3|4");
}

TEST(Table, MissingCellsAreCountedAndNeverZero) {
  const std::string bytes = "a,b,c\n1,,red\nNA,2,\n3,nan,N/A\n-999,-,Na\n5,6,red\n";
  EXPECT_EQ(shown(bytes, {.missing = {"-", "-999"}}),
            "a|b|c / 1|NA|[red] / NA|2|NA / 3|NA|NA / NA|NA|[Na] / 5|6|[red]");
  EXPECT_EQ(table_from(bytes, {.missing = {"-"}}).columns[1].missing, 3);
}

TEST(Table, AMissingNumberMatchesByValue) {
  EXPECT_EQ(shown("a,b\n-999.0,1.5\n2,-9.99e2\n", {.missing = {"-999"}}), "a|b / NA|1.5 / 2|NA");
}

TEST(Table, AHeaderOfYearsIsNotTakenForARow) {
  EXPECT_FAILS(shown("region,2019,2020\nnorth,5,3\nsouth,4,8\n"), "line 1", "--header");
}

TEST(Table, AStrayWordIsReportedWhereverItStands) {
  const std::string numbers = repeated("1,2\n3,4\n5,6\n", 500);
  EXPECT_FAILS(shown("a,b\n1,oops\n3,4\n"), "line 2, column 2 ('b'): 'oops' is not a number", "--missing",
               "--text");
  EXPECT_FAILS(shown("a,b\n" + numbers + "7,oops\n"), "line 1502, column 2");
  EXPECT_FAILS(shown("a,b\n" + repeated("1,unknown\n", 9) + "1,2\n1,3\n"), "line 2, column 2");
  EXPECT_FAILS(shown("a,b\n" + repeated("1,\n", 1200) + "1,oops\n" + numbers), "line 1202, column 2",
               "'oops'");
  EXPECT_FAILS(shown("a,b\n1,$5\n2,$6\n"), "'$5' is not a plain number");
  EXPECT_EQ(shown("a,b\n1,3+\n3,04\n", {.text = {"B"}}), "a|b / 1|[3+] / 3|[04]");
  EXPECT_EQ(shown("a,b,c\n1,oops,2\n3,4,5\n", {.ignore = {"b,3"}}), "a / 1 / 3");
  EXPECT_EQ(shown("a,b\n1,x\n2,y\n3,0\n"), "a|b / 1|[x] / 2|[y] / 3|[0]");
}

TEST(Table, LateRowsCanStillTellAColumnsKindAndTheDecimalMark) {
  const data::Table table = table_from("a;b\n" + repeated("1;\n", 1200) + "2,5;red\n");
  EXPECT_EQ(table.column("A")[-1].item(), 2.5);
  EXPECT_THAT(table.columns[1].categories, testing::ElementsAre("red"));
}

TEST(Table, QuotesHoldSeparatorsQuotesAndLines) {
  EXPECT_EQ(shown("a,b\r\n1,\"x, \"\"y\"\"\r\nz\"\r\n2,5\" nail\r\n"),
            "a|b / 1|[x, \"y\"\nz] / 2|[5\" nail]");
  EXPECT_FAILS(shown("a,b\n1,\"x\ny\"\n2,z\n3\n"), "line 5, column 2",
               "expected 2 cells separated by ',', got 1");
  EXPECT_FAILS(shown("a,b\n1,x\n2,\"y\n3,z\n"), "line 3, column 2", "never closed");
}

TEST(Table, RefusesWhatIsNoTable) {
  EXPECT_FAILS(shown("\n\n"), "has no rows");
  EXPECT_FAILS(shown("a,b\n"), "a header but no rows");
  EXPECT_FAILS(shown("1,2\n3,4,5\n6,7,8\n"), "line 1");
  EXPECT_FAILS(shown("a,b\n1,2\n3,4\n5,6,7\n"), "line 4, column 3");
  EXPECT_FAILS(shown("\xff\xfe"
                     "a\0,\0b\0"s),
               "not UTF-8");
  EXPECT_FAILS(shown("a,b\n1,caf\xe9\n"), "line 2, column 2", "not UTF-8");
  EXPECT_FAILS(shown("a,gr\xf6\xdf\n1,2\n"), "line 1, column 2", "not UTF-8");
  EXPECT_FAILS(shown("a\n1e999\n"), "not a finite");
  EXPECT_FAILS(shown("a,b\n1,2\n", {.ignore = {"c"}}), "no column 'c' among 'a', 'b'");
  EXPECT_FAILS(shown("a,a\n1,2\n", {.ignore = {"a"}}), "columns 1 and 2 are both called 'a'");
  EXPECT_FAILS(shown("1\n", {.separator = '"'}), "can't separate");
}

TEST(Table, NumbersAreRoundedCorrectlyInAnyNotation) {
  Generator generator(1);
  std::string bytes;
  std::vector<double> expected;
  for (int i = 0; i < 6000; ++i) {
    std::array<char, 100> text{};
    const double value = generator.normal() * std::pow(10.0, generator.below(50) - 25);
    const auto format = i % 3 == 0 ? std::chars_format::fixed : std::chars_format::scientific;
    char* end =
        std::to_chars(text.data(), &text.back(), value, format, static_cast<int>(generator.below(20))).ptr;
    bytes += join(std::string_view(text.data(), end), i % 2 == 0 ? ',' : '\n');
    expected.push_back(std::strtod(text.data(), nullptr));
  }
  EXPECT_THAT(table_from(bytes).values, has_values(expected, exactly));
  EXPECT_EQ(shown("a\n1e-999\n"), "a / 0");
}

TEST(Table, RowsMayStraddleThePiecesInWhichALargeFileIsRead) {
  const TemporaryFolder folder;
  const std::string row = join("12.5,\"", std::string(200, 'x'), "\r\ny\"\r\n");
  for (const std::size_t shift : {0, 1, 2, 3, 4, 5}) {  // The first piece ends in a quote, or within a CRLF.
    const std::string header = join("a,", std::string(((1U << 20U) - 4 + shift) % row.size(), 'b'), "\r\n");
    const std::string bytes = header + repeated(row, 5200);
    const data::Table table = data::read_table(write_gzipped(folder / "rows.csv.gz", bytes));
    EXPECT_EQ(sum(table.values).item(), 12.5 * 5200);
    EXPECT_FAILS(table_from(bytes + "oops,z"), "line 10402,");
  }
}

TEST(Table, ThreadsTakeNoLineInsideQuotesForARow) {
  Generator generator(2);
  std::string bytes = "a,b\n";
  std::vector<double> expected;
  for (int row = 0; row < 5000; ++row) {
    const int64_t kind = row < 3 ? row : generator.below(3);
    bytes += join(row, std::array{",x\n", ",\"y\n", ",z\n\n"}[kind],
                  kind == 1 ? repeated("7,x\n", 30) + "\"\n" : "");
    expected.insert(expected.end(), {static_cast<double>(row), static_cast<double>(kind)});
  }
  for (const int threads : {1, 2}) {
    const ThreadLimit limit(threads);
    const data::Table table = table_from(bytes + repeated(bytes.substr(4), 5));
    EXPECT_EQ(table.rows(), 6 * 5000);
    EXPECT_THAT(table.values.slice(0, -5000), has_values(expected));
  }
}

TEST(Table, TheLocaleDoesNotMatter) {
  struct German : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
  };
  const std::locale before = std::locale::global(std::locale(std::locale::classic(), new German));
  const std::string result = shown("a,b\n1.5,0.12345678901234567\n");
  std::locale::global(before);
  EXPECT_EQ(result, "a|b / 1.5|0.12345678901234566");
}

}  // namespace
}  // namespace gradus::test
