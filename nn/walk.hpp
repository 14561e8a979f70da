// The depth-first walk through a module's members.
#pragma once

#include <gradus/nn/module.hpp>

namespace gradus::nn::detail {

/// Goes depth first through a module's members, keeping the path to where it is. It takes nothing from the
/// heap, so a training step may use it.
template <class OnModule, class OnTensor>
class Walk final : public Visitor {
 public:
  Walk(OnModule modules, OnTensor tensors) : modules_(modules), tensors_(tensors) {}

  void start(const Module& root) {
    check_not_moved(root);
    // Listing changes nothing; members() is not const only so that users need to write it just once.
    auto& top = const_cast<Module&>(root);
    modules_("", top);
    top.members(*this);
  }

 private:
  void on_module(std::string_view name, Module& module) override {
    const std::size_t length = path_.size();
    path_ += name;
    check_not_moved(module, path_);
    modules_(path_, module);
    path_ += '.';
    module.members(*this);
    path_.resize(length);
  }
  void on_tensor(std::string_view name, const Tensor& tensor, Role role) override {
    const std::size_t length = path_.size();
    tensors_(path_ += name, tensor, role);
    path_.resize(length);
  }

  OnModule modules_;
  OnTensor tensors_;
  std::basic_string<char, std::char_traits<char>, pool::Allocator<char>> path_;
};

/// Calls `f(path, module)` for `root`, whose path is empty, and for each module below it, parents first.
template <class F>
void for_each_module(const Module& root, F f) {
  Walk walk(f, [](std::string_view, const Tensor&, Role) {});
  walk.start(root);
}

/// Calls `f(path, tensor, role)` for each name of each parameter and buffer.
template <class F>
void for_each_tensor(const Module& root, F f) {
  Walk walk([](std::string_view, Module&) {}, f);
  walk.start(root);
}

}  // namespace gradus::nn::detail
