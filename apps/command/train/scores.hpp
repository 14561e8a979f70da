// The held-out scores that gradus train prints.

#pragma once

#include <gradus/apps/support/table.hpp>
#include <gradus/data/dataset.hpp>
#include <gradus/train/tabular/model.hpp>

namespace gradus::apps {

/// How the model does on `test`, beside always answering the mean or the commonest class of `training`.
Table held_out_scores(const train::TabularModel& model, const data::TensorDataset& training,
                      const data::TensorDataset& test);

}  // namespace gradus::apps
