// Tunes each optimizer's rate, then repeats the best with fresh seeds.

#include <gradus/apps/command/compare/study.hpp>

#include <gradus/apps/support/progress.hpp>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

namespace gradus::apps::compare {
namespace {

/// Half a decade apart, around the algorithm's typical rate. A rate in the spec is the only one.
std::vector<double> rates_to_try(const optim::Spec& spec, int count) {
  const double own = spec.make({zeros({1})})->lr();
  if (spec.sets("lr")) return {own};
  const double centre = spec.entry.usage.typical_lr > 0 ? spec.entry.usage.typical_lr : own;
  std::vector<double> rates(count);
  for (int i = 0; i < count; ++i) rates[i] = centre * std::pow(10, (i - (count - 1) / 2.0) / 2);
  return rates;
}

/// Runs one list of trials of every contestant.
void run_stage(const char* name, std::vector<Trial> Contestant::* stage, Study& study,
               const Problem& problem) {
  std::vector<Trial*> trials;
  for (Contestant& contestant : study.contestants) {
    for (Trial& trial : contestant.*stage) trials.push_back(&trial);
  }
  ProgressBar bar(name, std::ssize(trials));
  std::mutex bar_mutex;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    const ThreadLimit one(1);
    for (std::size_t i = next++; i < trials.size(); i = next++) {
      trials[i]->run(problem, study.plan.budget);
      const std::lock_guard lock(bar_mutex);
      bar.advance(trials[i]->spec.entry.name);
    }
  };
  std::vector<std::future<void>> workers(get_num_threads());
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
}

/// A loss that most of the contestants reach: a quarter above what the middle one ends with.
double usual_target(const std::vector<Contestant>& contestants) {
  std::vector<double> losses;
  for (const Contestant& contestant : contestants) {
    const double loss = contestant.median(&Trial::validation_loss);
    if (std::isfinite(loss)) losses.push_back(loss);
  }
  std::ranges::sort(losses);
  return losses.empty() ? 0 : 1.25 * middle(losses);
}

}  // namespace

double middle(std::span<const double> sorted) {
  return (sorted[(sorted.size() - 1) / 2] + sorted[sorted.size() / 2]) / 2;
}

const Trial& Contestant::chosen() const {
  return *std::ranges::min_element(by_rate, {}, &Trial::validation_loss);
}

std::vector<double> Contestant::sorted(const std::function<double(const Trial&)>& figure) const {
  std::vector<double> values(std::max<std::size_t>(repeats.size(), 1), HUGE_VAL);
  std::ranges::transform(repeats, values.begin(), figure);
  std::ranges::sort(values);
  return values;
}

double Contestant::median(const std::function<double(const Trial&)>& figure) const {
  return middle(sorted(figure));
}

Study run_study(const Problem& problem, const std::vector<std::string>& specs, const Plan& plan) {
  Study study{plan, {}};
  for (const std::string& text : specs) {
    const optim::Spec spec = optim::parse_spec(text);
    Contestant& contestant = study.contestants.emplace_back(Contestant{text});
    for (const double lr : rates_to_try(spec, plan.rates)) {
      for (int i = 0; i < tuning_seeds; ++i) contestant.tuning.push_back({spec, lr, plan.seed + i});
    }
  }
  run_stage("tuning", &Contestant::tuning, study, problem);

  // The repeats have fresh seeds, so that a rate that was lucky once is not reported as good.
  for (Contestant& contestant : study.contestants) {
    for (auto first = contestant.tuning.begin(); first != contestant.tuning.end(); first += tuning_seeds) {
      std::ranges::sort(first, first + tuning_seeds, {}, &Trial::validation_loss);
      contestant.by_rate.push_back(first[tuning_seeds / 2]);
    }
    const Trial& best = contestant.chosen();
    for (int i = 0; i < plan.seeds && std::isfinite(best.validation_loss); ++i) {
      contestant.repeats.push_back({best.spec, best.lr, plan.seed + tuning_seeds + i});
    }
  }
  run_stage("repeating", &Contestant::repeats, study, problem);

  std::ranges::sort(study.contestants, {},
                    [](const Contestant& c) { return std::pair(c.median(&Trial::test_loss), c.label); });
  study.target_loss = plan.target_loss.value_or(usual_target(study.contestants));
  return study;
}

}  // namespace gradus::apps::compare
