// A way for nn::check to see which parameters a forward pass uses.
#pragma once

#include <gradus/autograd/tensor.hpp>

namespace gradus::autograd::detail {

/// If set, it is shown each leaf that requires a gradient and goes into an op that this thread records.
using LeafHook = void (*)(const char* op, const Tensor& leaf);
[[gnu::tls_model("initial-exec")]] inline constinit thread_local LeafHook leaf_hook = nullptr;

}  // namespace gradus::autograd::detail
