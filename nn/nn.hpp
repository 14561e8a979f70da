// All of gradus::nn.
#pragma once

#include <gradus/nn/check.hpp>
#include <gradus/nn/init.hpp>
#include <gradus/nn/layer.hpp>
#include <gradus/nn/layers/activations.hpp>
#include <gradus/nn/layers/attention.hpp>
#include <gradus/nn/layers/convolution.hpp>
#include <gradus/nn/layers/dropout.hpp>
#include <gradus/nn/layers/embedding.hpp>
#include <gradus/nn/layers/linear.hpp>
#include <gradus/nn/layers/losses.hpp>
#include <gradus/nn/layers/normalization.hpp>
#include <gradus/nn/layers/pooling.hpp>
#include <gradus/nn/layers/recurrent.hpp>
#include <gradus/nn/layers/shaping.hpp>
#include <gradus/nn/layers/transformer.hpp>
#include <gradus/nn/modes.hpp>
#include <gradus/nn/module.hpp>
#include <gradus/nn/module_list.hpp>
#include <gradus/nn/sequential.hpp>
#include <gradus/nn/serialize.hpp>
