// ModuleList, which owns any number of modules.
#pragma once

#include <gradus/nn/module.hpp>

#include <memory>

namespace gradus::nn {

/// Modules named "0", "1", ...: all of type M, or of any type in a `ModuleList<>`. With a Layer as its
/// `Base` the list can be called, as Sequential can.
template <class M = Module, class Base = Module>
class ModuleList : public Base {
  using Pointers = std::vector<std::unique_ptr<M>>;

 public:
  struct Iterator {
    typename Pointers::const_iterator position;

    M& operator*() const { return **position; }
    void operator++() { ++position; }
    bool operator==(const Iterator&) const = default;
  };

  ModuleList() = default;
  /// `count` modules, each made from these arguments and with weights of its own.
  template <class... Arguments>
  explicit ModuleList(int64_t count, const Arguments&... arguments) {
    if (count < 0) fail("ModuleList: expected a count of at least 0, got ", count);
    for (int64_t i = 0; i < count; ++i) push_back(M(arguments...));
  }

  /// Returns the module in its place, where it stays for as long as the list lives.
  template <std::derived_from<M> Added>
  Added& push_back(Added module) {
    detail::check_not_moved(*this);
    detail::check_not_moved(module);
    detail::check_forward_runs(module);
    return static_cast<Added&>(*modules_.emplace_back(std::make_unique<Added>(std::move(module))));
  }

  [[nodiscard]] int64_t size() const { return std::ssize(modules()); }
  /// A negative index counts from the end.
  M& operator[](int64_t index) const {
    if (index < -size() || index >= size())
      fail("index ", index, " is outside a list of ", size(), " modules");
    return *modules_[index < 0 ? index + size() : index];
  }
  /// The same, as the type that the module has: `net.at<nn::Linear>(0).weight`.
  template <class Wanted>
  [[nodiscard]] Wanted& at(int64_t index) const {
    auto* module = dynamic_cast<Wanted*>(&(*this)[index]);
    if (module == nullptr)
      fail("module ", index, " is a ", (*this)[index].name(), ", not the type asked for");
    return *module;
  }
  [[nodiscard]] Iterator begin() const { return {modules().begin()}; }
  [[nodiscard]] Iterator end() const { return {modules_.end()}; }

  void members(Visitor& visit) override {
    for (int64_t i = 0; i < size(); ++i) visit(std::to_string(i), *modules_[i]);
  }

 private:
  [[nodiscard]] const Pointers& modules() const {
    detail::check_not_moved(*this);
    return modules_;
  }

  Pointers modules_;
};

}  // namespace gradus::nn
