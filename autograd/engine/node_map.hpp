// A map from graph nodes to values that keeps them in the order of their arrival.
#pragma once

#include <gradus/autograd/node.hpp>

#include <memory_resource>
#include <optional>
#include <unordered_map>

namespace gradus::autograd {

/// The pool, for std::pmr.
class PoolResource : public std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override { return pool::allocate(bytes); }
  void do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) override {
    pool::release(block, bytes);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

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

  // Its nodes lie side by side in a few blocks of the pool.
  struct HashTable {
    explicit HashTable(std::size_t buckets) : positions(buckets, &arena) {}

    PoolResource upstream;
    std::pmr::monotonic_buffer_resource arena{&upstream};
    std::pmr::unordered_map<Node*, std::size_t> positions;
  };

  [[gnu::noinline]] std::size_t hashed_position_of(Node& node) {
    if (!table_) {
      table_.emplace(8 * linear_search_limit);
      for (std::size_t i = 0; i < entries_.size(); ++i) table_->positions.emplace(entries_[i].node, i);
    }
    const auto [found, is_new] = table_->positions.try_emplace(&node, entries_.size());
    if (is_new) entries_.push_back({&node});
    return found->second;
  }

  pool::Vector<Entry> entries_;
  std::optional<HashTable> table_;
};

/// Every node that `root` depends on, with the number of edges that lead to it. The search goes no further
/// than nodes of depth `min_depth`.
struct UseCounts : NodeMap<int64_t> {
  explicit UseCounts(Node& root, std::uint32_t min_depth = 0) {
    position_of(root);
    for (std::size_t next = 0; next < size(); ++next) {
      const Node& node = *at(next).node;
      for (const Ref<Node>& input : node.inputs) {
        if (input && node.depth > min_depth) ++(*this)[*input];
      }
    }
  }
};

}  // namespace gradus::autograd
