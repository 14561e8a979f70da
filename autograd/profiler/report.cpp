// A Profiler's findings as rows, as a table and as a Chrome trace.
#include <gradus/autograd/profiler/log.hpp>
#include <gradus/lib/file.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace gradus {
namespace {

using Row = Profiler::Row;

double seconds_of(const Row& row) { return row.forward.seconds + row.backward.seconds; }

void sort_slowest_first(std::vector<Row>& rows) {
  std::ranges::stable_sort(rows, std::greater(), seconds_of);
}

std::vector<Row> totals_by_op(const std::vector<Row>& rows) {
  std::vector<Row> totals;
  for (const Row& row : rows) {
    auto total = std::ranges::find(totals, row.op, &Row::op);
    if (total == totals.end()) total = totals.insert(total, {"", row.op});
    for (Profiler::Cost Row::* phase : {&Row::forward, &Row::backward}) {
      ((*total).*phase).calls += (row.*phase).calls;
      ((*total).*phase).seconds += (row.*phase).seconds;
      ((*total).*phase).flops += (row.*phase).flops;
    }
  }
  sort_slowest_first(totals);
  return totals;
}

void print_rows(std::ostream& out, const char* heading, std::span<const Row> rows, double total_seconds) {
  constexpr int column = 12;
  const auto label = [](const Row& row) {
    return row.layer.empty() ? row.op : join(row.layer, "  ", row.op);
  };
  int width = static_cast<int>(std::string_view(heading).size());
  for (const Row& row : rows) width = std::max(width, static_cast<int>(label(row).size()));
  const auto cell = [&](bool is_shown, double value, int decimals) {
    out << std::setw(column) << std::setprecision(decimals);
    is_shown ? out << value : out << "";
  };

  out << std::left << std::setw(width) << heading << std::right;
  for (const char* title : {"%", "calls", "forward ms", "GFLOP/s", "backward ms", "GFLOP/s"})
    out << std::setw(column) << title;
  for (const Row& row : rows) {
    out << '\n' << std::left << std::setw(width) << label(row) << std::right << std::fixed;
    cell(total_seconds > 0, 100 * seconds_of(row) / total_seconds, 1);
    out << std::setw(column) << std::max(row.forward.calls, row.backward.calls);
    for (const Profiler::Cost& cost : {row.forward, row.backward}) {
      cell(cost.calls > 0, cost.seconds * 1e3, 3);
      cell(cost.flops > 0, cost.flops / cost.seconds * 1e-9, 1);
    }
  }
  out << '\n';
}

}  // namespace

std::vector<Row> Profiler::rows() const {
  std::vector<Row> found;
  for (const auto& [key, row] : log_->rows) {
    if (row.forward.calls + row.backward.calls > 0) found.push_back(row);
  }
  sort_slowest_first(found);
  return found;
}

std::string Profiler::table(int64_t row_limit) const {
  const std::vector<Row> all = rows();
  double total_seconds = 0;
  for (const Row& row : all) total_seconds += seconds_of(row);
  std::ostringstream out;
  print_rows(out, "op", totals_by_op(all), total_seconds);
  out << '\n';
  print_rows(out, "layer and op", std::span(all).first(std::clamp<int64_t>(row_limit, 0, std::ssize(all))),
             total_seconds);
  return out.str();
}

// The Trace Event Format: "X" is a complete event, and times are in microseconds.
void Profiler::export_chrome_trace(const std::string& path) const {
  std::string text = R"({"traceEvents":[)";
  for (const Log::Event& event : log_->events) {
    const bool is_layer = event.row->op == Log::between_ops;
    const nlohmann::json entry{{"name", is_layer ? event.row->layer : event.row->op},
                               {"cat", is_layer            ? "layer"
                                       : event.is_backward ? "backward"
                                                           : "forward"},
                               {"ph", "X"},
                               {"ts", (event.start - log_->start) * 1e6},
                               {"dur", event.seconds * 1e6},
                               {"pid", 0},
                               {"tid", 0},
                               {"args", {{"layer", event.row->layer}}}};
    text += &event == log_->events.data() ? "\n" : ",\n";
    text += entry.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
  write_file(path, text + "\n]}\n");
}

std::ostream& operator<<(std::ostream& out, const Profiler& profiler) { return out << profiler.table(); }

}  // namespace gradus
