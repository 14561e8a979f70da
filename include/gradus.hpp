#pragma once

#include <gradus/autograd/autograd.hpp>
#include <gradus/optim/optim.hpp>
