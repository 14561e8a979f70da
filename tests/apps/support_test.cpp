#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include <gradus/apps/support/command_line.hpp>
#include <gradus/apps/support/process.hpp>
#include <gradus/apps/support/support.hpp>
#include <gradus/lib/file.hpp>

namespace gradus::apps {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Plot, ShowsUsersTextAsText) {
  const std::string text = "''a_b^2 `echo ran` @x \"\\n\" <i>&#x ~0 100%d\n{/Symbol} 温度";
  const std::string shown = "''a_b^2 `echo ran` @x &quot;\\n&quot; &lt;i&gt;&amp;#x ~0 100%d {/Symbol} 温度";
  for (const Plot& plot : {Plot{.title = text}, Plot{.x = {text}}, Plot{.y = {.ticks = {{text, 1}}}},
                           Plot{.series = {{.label = text, .y = {1, 2}}}}, Plot{.levels = {{text, 1}}},
                           Plot{.notes = {{text, 1, 1}}}}) {
    EXPECT_THAT(to_svg(plot), HasSubstr(">" + shown + "<"));
  }
}

TEST(Plot, DrawsDegenerateData) {
  std::vector<Plot> plots;
  const std::vector<std::vector<double>> cases{{},          {0},           {3, 3},        {NAN, INFINITY},
                                               {-1, 0, -2}, {1, 1e300, 2}, {1e-99, 1e99}, {1, 1 + 1e-15}};
  for (const auto& y : cases) {
    for (const bool log : {false, true}) {
      for (const Style style : {Style::line, Style::path, Style::bars}) {
        plots.push_back(
            {.x = {.log = log},
             .y = {.log = log},
             .series = {{.label = "the series", .x = y, .y = y, .style = style, .low = y, .high = y}}});
      }
    }
  }
  plots.push_back(
      {.series = {{.label = "the series", .y = {1, 2}}}, .contours = [](double, double) { return 1; }});
  plots.push_back({.series = {{.label = "the series", .y = {1, 2}}},
                   .contours = [](double x, double y) { return std::log(x * y); }});
  EXPECT_THAT(to_svg(plots), testing::Each(HasSubstr("the series")));
  EXPECT_THROW(to_svg(Plot{.series = {{.x = {1}, .y = {1, 2}}}}), Error);
}

TEST(TextTable, AlignsNumbersRightAndCountsColumnsNotBytes) {
  const Table table{{"name", "loss"}, {{"温度", "0.5"}, {"é\n", "12.25"}, {"short"}}};
  EXPECT_EQ(to_string(table), "name    loss\n温度     0.5\né      12.25\nshort\n");
}

TEST(TextTable, QuotesCsvAndDefusesFormulas) {
  const Table table{{"a", "b"}, {{"x,\"y\"", "-1e-3"}, {"=1+1", "-2+3"}, {"-"}}};
  EXPECT_EQ(to_csv(table), "a,b\n\"x,\"\"y\"\"\",-1e-3\n'=1+1,'-2+3\n-,\n");
}

TEST(HtmlReport, ShowsUsersTextAsText) {
  const std::string text = "<script>";
  Report report(text, text);
  report.section(text).subheading(text).paragraph(text).notice(text).table({{text}, {{text}}});
  report.figures({{"<svg></svg>", text, text}});
  EXPECT_THAT(report.html(), testing::AllOf(Not(HasSubstr(text)), HasSubstr("<td>&lt;script&gt;</td>")));
}

TEST(ChildProcess, TalksAndReportsHowItEnded) {
  Process cat({"cat"});
  cat.send("one\ntwo");
  EXPECT_EQ(cat.read_line(), "one");
  EXPECT_EQ(cat.wait().out, "two");

  const ProcessResult result =
      Process({"sh", "-c", "pwd; echo $WORD >&2; exit 3"}, {.directory = "/", .environment = {"WORD=hi"}})
          .wait();
  EXPECT_EQ(std::tie(result.status, result.out, result.err), std::make_tuple(3, "/\n", "hi\n"));

  Process sleeper({"sleep", "10"});
  sleeper.signal(SIGTERM);
  EXPECT_EQ(sleeper.wait().status, 128 + SIGTERM);
  EXPECT_THROW(Process({"gradus-has-no-such-program"}), Error);
}

TEST(Progress, IsDrawnOnATerminalOnly) {
  const auto show_half = [] { ProgressBar("epoch", 10).update(5, "loss\n0.3"); };
  testing::internal::CaptureStderr();
  show_half();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");

  const Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY)), saved(dup(STDERR_FILENO));
  ASSERT_EQ(unlockpt(screen), 0);
  dup2(Descriptor(open(ptsname(screen), O_WRONLY | O_NOCTTY)), STDERR_FILENO);
  show_half();
  dup2(saved, STDERR_FILENO);
  std::string shown;
  for (char c = 0; read(screen, &c, 1) == 1;) shown += c;
  EXPECT_EQ(shown, "\repoch [############............]  50%  0 s left  loss 0.3\033[K\r\033[K");
}

struct ProgramOptions : testing::Test {
  int run_with(std::vector<std::string> words) {
    const auto app = make_app("A test.");
    app->add_option("FILE", file);
    app->add_option("--epochs", epochs)->check(at_least(1));
    app->add_option("--seed", seed);
    app->add_option("--start", start)->delimiter(',');
    app->add_option("--name", names);
    app->add_flag("--list", list);
    app->add_option("--model", model)->check(CLI::IsMember({"mlp", "cnn"}));
    words.insert(words.begin(), "program");
    std::vector<char*> argv(words.size());
    std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
    return run(*app, static_cast<int>(argv.size()), argv.data(), [&] {
      if (file == "missing") fail("no such file");
    });
  }

  std::string file, model = "mlp";
  int epochs = 5;
  std::optional<std::uint64_t> seed;
  std::vector<double> start{1, 1};
  std::vector<std::string> names{"default"};
  bool list = false;
};

TEST_F(ProgramOptions, AreRead) {
  EXPECT_EQ(run_with({"--list", "--start", "-5,2.5", "--epochs=010", "--name", "a:b=1,c=2", "f.csv", "--name",
                      "e"}),
            0);
  EXPECT_EQ(std::tie(file, epochs, list, seed), std::make_tuple("f.csv", 10, true, std::nullopt));
  EXPECT_THAT(start, testing::ElementsAre(-5, 2.5));
  EXPECT_THAT(names, testing::ElementsAre("a:b=1,c=2", "e"));
}

TEST_F(ProgramOptions, AreChecked) {
  for (const char* word : {"--epochs=0", "--epochs=1.5", "--epochs=99999999999", "--seed=-1", "--start=1,nan",
                           "--model=gpt", "--unknown"}) {
    EXPECT_EQ(run_with({word}), 2) << word;
  }
  EXPECT_EQ(run_with({"missing"}), 1);
}

}  // namespace
}  // namespace gradus::apps
