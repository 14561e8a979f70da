// All of gradus::data.
#pragma once

#include <gradus/data/dataset.hpp>
#include <gradus/data/loader.hpp>
#include <gradus/data/sets.hpp>
#include <gradus/data/standardize.hpp>
#include <gradus/data/table/table.hpp>
#include <gradus/data/tokens.hpp>
