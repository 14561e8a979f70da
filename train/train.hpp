// All of gradus::train but the distributed component.
#pragma once

#include <gradus/train/checkpoint.hpp>
#include <gradus/train/evaluate.hpp>
#include <gradus/train/fit.hpp>
#include <gradus/train/stop.hpp>
#include <gradus/train/tabular/model.hpp>
