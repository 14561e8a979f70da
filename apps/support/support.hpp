// What most programs need, apart from command_line.hpp, which is slow to compile.

#pragma once

#include <gradus/apps/support/output.hpp>
#include <gradus/apps/support/plot.hpp>
#include <gradus/apps/support/progress.hpp>
#include <gradus/apps/support/report.hpp>
#include <gradus/apps/support/table.hpp>
#include <gradus/apps/support/text.hpp>
#include <gradus/lib/core/error.hpp>
