#pragma once

#include <gradus/autograd/autograd.hpp>
