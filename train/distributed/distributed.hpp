// Data-parallel training over MPI. Link the CMake target gradus::distributed to use it.
#pragma once

#include <gradus/train/distributed/data_parallel.hpp>
#include <gradus/train/distributed/job.hpp>
