// All of gradus, but for the components that bring dependencies of their own.
#pragma once

#include <gradus/autograd/autograd.hpp>
#include <gradus/data/data.hpp>
#include <gradus/lib/kernels/matmul/precision.hpp>
#include <gradus/nn/nn.hpp>
#include <gradus/optim/optim.hpp>
#include <gradus/train/train.hpp>
