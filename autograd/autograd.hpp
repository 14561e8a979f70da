#pragma once

#include <gradus/autograd/engine.hpp>
#include <gradus/autograd/factories.hpp>
#include <gradus/autograd/ops/activations.hpp>
#include <gradus/autograd/ops/arithmetic.hpp>
#include <gradus/autograd/ops/attention.hpp>
#include <gradus/autograd/ops/convolution.hpp>
#include <gradus/autograd/ops/loss.hpp>
#include <gradus/autograd/ops/math.hpp>
#include <gradus/autograd/ops/matmul.hpp>
#include <gradus/autograd/ops/normalization.hpp>
#include <gradus/autograd/ops/pooling.hpp>
#include <gradus/autograd/ops/recurrent.hpp>
#include <gradus/autograd/ops/reductions.hpp>
#include <gradus/autograd/parameters.hpp>
#include <gradus/lib/threads.hpp>
