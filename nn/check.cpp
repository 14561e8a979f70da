// Runs one forward pass under an Inspection, and undoes what the pass changed.
#include <gradus/nn/check.hpp>

#include <gradus/autograd/mode.hpp>
#include <gradus/lib/core/random.hpp>

namespace gradus::nn::detail {
namespace {

/// Puts a model's buffers back at the end of the scope.
class BufferGuard {
 public:
  explicit BufferGuard(const Module& model) {
    for (const Parameter& buffer : model.buffers()) saved_.emplace_back(buffer, buffer.clone());
  }
  BufferGuard(const BufferGuard&) = delete;
  BufferGuard& operator=(const BufferGuard&) = delete;
  ~BufferGuard() {
    for (const auto& [buffer, before] : saved_) {
      if (buffer.shape() == before.shape()) buffer.copy_(before);
    }
  }

 private:
  std::vector<std::pair<Tensor, Tensor>> saved_;
};

}  // namespace

void check_pass(Module& model, const std::function<void()>& forward_pass) {
  const BufferGuard buffers(model);
  const GeneratorGuard draws;
  const GradMode recording(true);
  Inspection watch(model);
  forward_pass();
  watch.report("nn::check", [](const Omission&) { return true; });
}

}  // namespace gradus::nn::detail
