#include "onnx_lsp/support/alignment.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace onnx_lsp {
namespace {

using Keys = std::span<const std::string>;

struct Pair {
  size_t old_item = Alignment::unpaired;
  size_t new_item = Alignment::unpaired;
};

/// Among the keys that each side has exactly once, finds the most that both sides have in the same order.
std::vector<Pair> anchors(Keys before, Keys after) {
  struct Seen {
    int times_before = 0;
    int times_after = 0;
    size_t new_item = Alignment::unpaired;
  };
  absl::flat_hash_map<std::string_view, Seen> seen;
  for (const std::string& key : before) ++seen[key].times_before;
  for (size_t at = 0; at < after.size(); ++at) {
    ++seen[after[at]].times_after;
    seen[after[at]].new_item = at;
  }
  // For each length, the end of the rising run of that length that ends lowest.
  std::vector<Pair> ends;
  std::vector<Pair> previous(before.size());
  for (size_t at = 0; at < before.size(); ++at) {
    const Seen& key = seen[before[at]];
    if (key.times_before != 1 || key.times_after != 1 || before[at].empty()) continue;
    const auto end = std::ranges::lower_bound(ends, key.new_item, {}, &Pair::new_item);
    if (end != ends.begin()) previous[at] = *std::prev(end);
    (end == ends.end() ? ends.emplace_back() : *end) = {at, key.new_item};
  }
  std::vector<Pair> run;
  for (Pair at = ends.empty() ? Pair() : ends.back(); at.old_item != Alignment::unpaired;
       at = previous[at.old_item])
    run.push_back(at);
  std::ranges::reverse(run);
  return run;
}

}  // namespace

/// This is the patience diff, which suits a model's text, since each node names results that no other does.
void Alignment::pair_by_keys(Keys old_keys, Keys new_keys) {
  for (std::vector<Gap> pending = gaps(); !pending.empty();) {
    Gap gap = pending.back();
    pending.pop_back();
    const auto is_open = [&] { return gap.old_begin < gap.old_end && gap.new_begin < gap.new_end; };
    const auto are_equal = [&](size_t was, size_t now) {
      return !old_keys[was].empty() && old_keys[was] == new_keys[now];
    };
    while (is_open() && are_equal(gap.old_begin, gap.new_begin)) pair(gap.old_begin++, gap.new_begin++);
    while (is_open() && are_equal(gap.old_end - 1, gap.new_end - 1)) pair(--gap.old_end, --gap.new_end);
    if (!is_open()) continue;
    Gap rest = gap;
    for (const auto [was, now] : anchors(old_keys.first(gap.old_end).subspan(gap.old_begin),
                                         new_keys.first(gap.new_end).subspan(gap.new_begin))) {
      pair(gap.old_begin + was, gap.new_begin + now);
      pending.push_back({rest.old_begin, gap.old_begin + was, rest.new_begin, gap.new_begin + now});
      rest.old_begin = gap.old_begin + was + 1;
      rest.new_begin = gap.new_begin + now + 1;
    }
    if (rest.old_begin > gap.old_begin) pending.push_back(rest);
  }
}

std::vector<Alignment::Gap> Alignment::gaps() const {
  std::vector<Gap> all;
  Gap gap;
  for (size_t at = 0; at < partners_.size(); ++at) {
    if (partners_[at] == unpaired) continue;
    all.push_back({gap.old_begin, at, gap.new_begin, partners_[at]});
    gap = {.old_begin = at + 1, .new_begin = partners_[at] + 1};
  }
  all.push_back({gap.old_begin, partners_.size(), gap.new_begin, new_size_});
  return all;
}

}  // namespace onnx_lsp
