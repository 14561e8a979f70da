// A run's records as columns, to plot and to save.
#include <gradus/train/history.hpp>

#include <gradus/autograd/factories.hpp>
#include <gradus/lib/io/text.hpp>
#include <gradus/optim/state.hpp>
#include <gradus/train/sections.hpp>

#include <cmath>
#include <functional>

namespace gradus::train {
namespace {

std::map<std::string, double> own_columns(const Record& record) {
  return {{"step", static_cast<double>(record.step)},
          {"epoch", static_cast<double>(record.epoch)},
          {"seconds", record.seconds},
          {"lr", record.lr},
          {"loss", record.loss},
          {"validation_loss", record.validation_loss.value_or(NAN)}};
}

/// One tensor for each name that `values_of` gives for any record.
template <class ValuesOf>
StateDict as_columns(const std::vector<Record>& records, const ValuesOf& values_of) {
  std::map<std::string, std::vector<double>> columns;
  for (std::size_t i = 0; i < records.size(); ++i) {
    for (const auto& [name, value] : values_of(records[i]))
      columns.try_emplace(name, records.size(), NAN).first->second[i] = value;
  }
  StateDict tensors;
  for (const auto& [name, values] : columns) tensors[name] = tensor(values);
  return tensors;
}

}  // namespace

std::vector<double> History::column(const std::string& name) const {
  if (records.empty()) return {};
  StateDict columns = as_columns(records, own_columns);
  columns.merge(as_columns(records, std::mem_fn(&Record::metrics)));
  if (columns.contains(name)) return columns[name].to_vector<double>();
  const std::string names = all_names(columns, [](const auto& known) { return known.first; });
  fail("History: there is no column '", name, "'; there are ", names);
}

StateDict History::state_dict() const {
  StateDict saved{{"steps", tensor(steps)},
                  {"skipped_steps", tensor(skipped_steps)},
                  {"records", tensor(std::ssize(records))}};
  if (best) saved["best"] = tensor(static_cast<int64_t>(*best));
  add_section(saved, "column.", as_columns(records, own_columns));
  add_section(saved, "metric.", as_columns(records, std::mem_fn(&Record::metrics)));
  return saved;
}

History History::from_state_dict(const StateDict& saved) {
  optim::StateReader reader("History", saved);
  History history{.steps = reader.count("steps"), .skipped_steps = reader.count("skipped_steps")};
  const int64_t count = reader.count("records");
  if (saved.contains("best")) history.best = reader.count("best");
  const auto read = [&](const std::string& name) {
    const Tensor values = count > 0 ? reader.tensor(name, {count}) : empty({0});
    reader.check();
    return values.to_vector<double>();
  };

  const auto steps = read("column.step"), epochs = read("column.epoch"), seconds = read("column.seconds");
  const auto lrs = read("column.lr"), losses = read("column.loss"),
             validation = read("column.validation_loss");
  for (int64_t i = 0; i < count; ++i) {
    history.records.push_back({Scalar::convert<int64_t>(steps[i]), Scalar::convert<int64_t>(epochs[i]),
                               seconds[i], lrs[i], losses[i]});
    if (!std::isnan(validation[i])) history.records.back().validation_loss = validation[i];
  }
  for (const auto& metric : section(saved, "metric.")) {
    const auto values = read("metric." + metric.first);
    for (int64_t i = 0; i < count; ++i) history.records[i].metrics[metric.first] = values[i];
  }
  reader.finish();
  if (history.best &&
      (*history.best >= history.records.size() || !history.records[*history.best].validation_loss)) {
    fail("History: the best record, number ", *history.best, ", has no validation loss");
  }
  return history;
}

}  // namespace gradus::train
