// Profiler, which says where a thread's time goes: by layer and op, forward and backward.
#pragma once

#include <gradus/autograd/mode.hpp>
#include <gradus/autograd/tensor_list.hpp>

#include <iosfwd>
#include <memory>
#include <string>

namespace gradus {

/// Follows the thread that made it until the end of the scope. An op's time runs from the end of the op
/// before it, or from the start of its layer, and includes the threads that work for it.
class Profiler {
 public:
  struct Cost {
    int64_t calls = 0;
    double seconds = 0;
    double flops = 0;  ///< Of matrix products, as their definitions count them.
  };
  struct Row {
    std::string layer, op;  ///< Such as "Sequential.2.up" and "linear".
    Cost forward{}, backward{};
  };

  /// `Profiler::Scope scope("augment");` makes the rest of a scope one row, whatever ops it calls. It does
  /// nothing on a thread that has no Profiler.
  class Scope {
   public:
    [[nodiscard]] explicit Scope(const char* name, const autograd::Node* backward_of = nullptr) {
      if (profiler_ != nullptr) profiler_->open_scope(name, backward_of);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (profiler_ != nullptr && profiler_ == current()) profiler_->close_scope();
    }

   private:
    Profiler* profiler_ = current();
  };

  [[nodiscard]] Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  /// What has run so far, the slowest first.
  [[nodiscard]] std::vector<Row> rows() const;
  /// The totals for each op, and then the slowest `row_limit` rows.
  [[nodiscard]] std::string table(int64_t row_limit = 30) const;
  /// A timeline for chrome://tracing or Perfetto, of the first million calls.
  void export_chrome_trace(const std::string& path) const;

  // For record() and the layers.

  static Profiler* current() { return autograd::detail::modes.profiler; }
  /// `node` is null if the op was not recorded.
  void end_op(const char* name, const Tensor& output, autograd::TensorList inputs,
              const autograd::Node* node);
  /// False for an outermost layer, whose members may have changed since its last call.
  [[nodiscard]] bool knows_path(const void* layer) const;
  void set_path(const void* layer, std::string path);
  void enter_layer(const void* layer);
  void leave_layer();

 private:
  void open_scope(const char* name, const autograd::Node* backward_of);
  void close_scope();

  struct Log;
  std::unique_ptr<Log> log_;
};

std::ostream& operator<<(std::ostream& out, const Profiler& profiler);

}  // namespace gradus
