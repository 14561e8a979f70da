// Sorts integer keys by insertion, counting or radix, whichever suits the sizes.
#include <gradus/lib/kernels/sort.hpp>
#include <gradus/lib/kernels/tuning.hpp>
#include <gradus/lib/kernels/walk.hpp>

#include <bit>
#include <cmath>
#include <numeric>

namespace gradus::kernel {
namespace {

template <class T>
using SortKey = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

/// An unsigned number that orders as `value` does.
template <class T>
SortKey<T> sort_key(T value) {
  using Key = SortKey<T>;
  constexpr Key sign = Key{1} << (8 * sizeof(Key) - 1);
  if constexpr (std::floating_point<T>) {
    const auto bits = std::bit_cast<Key>(value + T{0});  // -0 becomes +0
    const Key flipped = bits ^ (-(bits >> (8 * sizeof(Key) - 1)) | sign);
    return std::isnan(value) ? ~Key{0} : flipped;
  } else {
    return static_cast<Key>(value) ^ sign;
  }
}

template <class Key>
struct SortEntry {
  Key key;
  int64_t index;

  bool operator<(const SortEntry& other) const {
    return key < other.key || (key == other.key && index < other.index);
  }
};

/// Least significant byte first. Returns whichever of the two buffers holds the result.
template <class Entry>
Entry* radix_sort(Entry* entries, Entry* spare, int64_t count) {
  constexpr std::size_t bytes = sizeof(entries->key);
  const auto digit = [](const Entry& entry, std::size_t byte) { return (entry.key >> (8 * byte)) & 0xffU; };
  std::array<std::array<int64_t, 256>, bytes> offsets{};
  for (int64_t i = 0; i < count; ++i) {
    for (std::size_t byte = 0; byte < bytes; ++byte) ++offsets[byte][digit(entries[i], byte)];
  }
  for (std::size_t byte = 0; byte < bytes; ++byte) {
    auto& slot = offsets[byte];
    if (slot[digit(entries[0], byte)] == count) continue;
    std::exclusive_scan(slot.begin(), slot.end(), slot.begin(), int64_t{0});
    for (int64_t i = 0; i < count; ++i) spare[slot[digit(entries[i], byte)]++] = entries[i];
    std::swap(entries, spare);
  }
  return entries;
}

/// Counts the smaller keys for each key, which takes no branch that depends on them.
template <class Entry>
Entry* counting_sort(const Entry* entries, Entry* sorted, int64_t count) {
  std::array<decltype(entries->key), tuning::counting_sort_length> keys;
  std::array<std::uint8_t, tuning::counting_sort_length> equals_placed{};
  for (int64_t i = 0; i < count; ++i) keys[i] = entries[i].key;
  for (int64_t i = 0; i < count; ++i) {
    std::uint32_t rank = 0;
    for (int64_t j = 0; j < count; ++j) rank += keys[j] < keys[i] ? 1 : 0;
    sorted[rank + equals_placed[rank]++] = entries[i];
  }
  return sorted;
}

/// Keeps the `wanted` smallest entries in order as they come. Most are rejected by one comparison.
template <class Entry, class Key>
Entry* select_smallest(Entry* best, int64_t count, int64_t wanted, const Key& key_at) {
  const auto insert = [best](Entry entry, int64_t slot) {
    for (; slot > 0 && entry.key < best[slot - 1].key; --slot) best[slot] = best[slot - 1];
    best[slot] = entry;
  };
  for (int64_t k = 0; k < wanted; ++k) insert({key_at(k), k}, k);
  for (int64_t k = wanted; k < count; ++k) {
    if (const auto key = key_at(k); key < best[wanted - 1].key) insert({key, k}, wanted - 1);
  }
  return best;
}

/// Puts the `wanted` smallest keys in order, somewhere in room for 2 * count entries.
template <class Entry, class Key>
Entry* sort_line(Entry* entries, int64_t count, int64_t wanted, const Key& key_at) {
  if (wanted <= (count <= tuning::counting_sort_length ? count / 8 : tuning::insertion_top_k))
    return select_smallest(entries, count, wanted, key_at);
  bool is_sorted = true;
  for (int64_t k = 0; k < count; ++k) {
    entries[k] = {key_at(k), k};
    is_sorted &= entries[std::max<int64_t>(k - 1, 0)].key <= entries[k].key;
  }
  if (is_sorted) return entries;
  Entry* spare = entries + count;
  if (count <= tuning::counting_sort_length) return counting_sort(entries, spare, count);
  if (wanted * tuning::partial_sort_ratio > count) return radix_sort(entries, spare, count);
  std::partial_sort(entries, entries + wanted, entries + count);
  return entries;
}

}  // namespace

void argsort(const Array& indices, const Array& in, int64_t dim, bool descending) {
  if (indices.numel() == 0) return;
  const Walk<2> lines(in.shape().with(dim, 1), {&indices.strides(), &in.strides()});
  const int64_t depth = in.shape()[dim], wanted = indices.shape()[dim];
  const int64_t to_stride = indices.strides()[dim], from_stride = in.strides()[dim];
  with_type(in.dtype(), [&]<class T>(T) {
    using Entry = SortEntry<SortKey<T>>;
    const SortKey<T> inversion = descending ? ~SortKey<T>{0} : 0;
    lines.parallel_rows(20 * depth + 60 * wanted, 1, [&](const auto& at, int64_t count) {
      const pool::Scratch<Entry> entries(2 * depth);
      for (int64_t line = 0; line < count; ++line) {
        int64_t* to = indices.data<int64_t>() + at[0] + line * lines.steps()[0];
        const T* from = in.data<T>() + at[1] + line * lines.steps()[1];
        const Entry* sorted = sort_line(entries.data(), depth, wanted, [=](int64_t k) {
          return sort_key(from[k * from_stride]) ^ inversion;
        });
        for (int64_t k = 0; k < wanted; ++k) to[k * to_stride] = sorted[k].index;
      }
    });
  });
}

}  // namespace gradus::kernel
