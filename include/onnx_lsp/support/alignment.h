#pragma once

// Pairs the items of two versions of a list, such as a text's lines, without changing their order.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace onnx_lsp {

/// Says where each item of an old list is in a new one. It starts with no pairs.
class Alignment {
 public:
  static constexpr size_t unpaired = SIZE_MAX;

  /// A run of items in the old list and a run in the new one, which lie between the same two pairs.
  struct Gap {
    size_t old_begin = 0;
    size_t old_end = 0;
    size_t new_begin = 0;
    size_t new_end = 0;
  };

  Alignment(size_t old_size, size_t new_size) : partners_(old_size, unpaired), new_size_(new_size) {}

  /// Pairs items that have equal keys, within the gaps that earlier calls have left. So pair by the surest
  /// key first. An empty key equals no other.
  void pair_by_keys(std::span<const std::string> old_keys, std::span<const std::string> new_keys);
  /// Does the same, with the keys that a function gives for the items.
  template <class Items, class KeyOf>
  void pair_by(const Items& old_items, const Items& new_items, const KeyOf& key_of) {
    const auto keys = [&](const Items& items) {
      std::vector<std::string> all;
      all.reserve(items.size());
      for (const auto& item : items) all.emplace_back(key_of(item));
      return all;
    };
    pair_by_keys(keys(old_items), keys(new_items));
  }
  /// Pairs two items of one gap.
  void pair(size_t old_item, size_t new_item) { partners_[old_item] = new_item; }

  /// Gives the position in the new list of an item of the old one, or `unpaired`.
  [[nodiscard]] size_t operator[](size_t old_item) const { return partners_[old_item]; }
  /// Gives the gap before each pair, and the one after the last, even if they are empty. So the items at the
  /// two ends of any gap but the last are a pair.
  [[nodiscard]] std::vector<Gap> gaps() const;

 private:
  std::vector<size_t> partners_;
  size_t new_size_;
};

}  // namespace onnx_lsp
