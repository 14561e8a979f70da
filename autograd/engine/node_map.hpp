// A map from graph nodes to values that keeps them in the order of their arrival.
#pragma once

#include <gradus/autograd/node.hpp>

#include <optional>
#include <unordered_map>

namespace gradus::autograd {

template <class Value>
class NodeMap {
 public:
  struct Entry {
    Node* node;
    Value value{};
  };

  NodeMap() { entries_.reserve(linear_search_limit); }

  /// The node's position among the entries. A new node is added at the end.
  std::size_t position_of(Node& node) {
    if (entries_.size() >= linear_search_limit) return hashed_position_of(node);
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      if (entries_[i].node == &node) return i;
    }
    entries_.push_back({&node});
    return entries_.size() - 1;
  }

  Value& operator[](Node& node) { return at(position_of(node)).value; }
  Entry& at(std::size_t position) { return entries_[position]; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }

 private:
  // Up to this many entries, searching them all is quicker than building a hash table.
  static constexpr std::size_t linear_search_limit = 16;
  using Positions = std::unordered_map<Node*, std::size_t, std::hash<Node*>, std::equal_to<>,
                                       pool::Allocator<std::pair<Node* const, std::size_t>>>;

  [[gnu::noinline]] std::size_t hashed_position_of(Node& node) {
    if (!positions_) {
      positions_.emplace(8 * linear_search_limit);
      for (std::size_t i = 0; i < entries_.size(); ++i) positions_->emplace(entries_[i].node, i);
    }
    const auto [found, is_new] = positions_->try_emplace(&node, entries_.size());
    if (is_new) entries_.push_back({&node});
    return found->second;
  }

  pool::Vector<Entry> entries_;
  std::optional<Positions> positions_;
};

/// Every node that `root` depends on, with the number of edges that lead to it. The search goes no further
/// than nodes of depth `min_depth`.
inline NodeMap<int64_t> count_uses(Node& root, std::uint32_t min_depth = 0) {
  NodeMap<int64_t> uses;
  uses[root] = 0;
  for (std::size_t next = 0; next < uses.size(); ++next) {
    const Node& node = *uses.at(next).node;
    for (const Ref<Node>& input : node.inputs) {
      if (input && node.depth > min_depth) ++uses[*input];
    }
  }
  return uses;
}

}  // namespace gradus::autograd
