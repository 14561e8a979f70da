// Every optimizer, schedule and helper.
#pragma once

#include <gradus/optim/algorithms/adadelta.hpp>
#include <gradus/optim/algorithms/adagrad.hpp>
#include <gradus/optim/algorithms/adam.hpp>
#include <gradus/optim/algorithms/lbfgs.hpp>
#include <gradus/optim/algorithms/lion.hpp>
#include <gradus/optim/algorithms/momentum.hpp>
#include <gradus/optim/algorithms/muon.hpp>
#include <gradus/optim/algorithms/nadam.hpp>
#include <gradus/optim/algorithms/newton.hpp>
#include <gradus/optim/algorithms/radam.hpp>
#include <gradus/optim/algorithms/rmsprop.hpp>
#include <gradus/optim/algorithms/schedule_free.hpp>
#include <gradus/optim/algorithms/sgd.hpp>
#include <gradus/optim/algorithms/soap.hpp>
#include <gradus/optim/averaged_weights.hpp>
#include <gradus/optim/catalogue.hpp>
#include <gradus/optim/clip.hpp>
#include <gradus/optim/moving_average.hpp>
#include <gradus/optim/schedules/schedule.hpp>
