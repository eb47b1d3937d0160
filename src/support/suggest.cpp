#include "onnx_lsp/support/suggest.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t longest_compared_name = 256;

/// Counts the insertions, deletions, replacements and swaps of neighbours between two names, in any case.
/// Returns `bound` once the count must be that or more.
size_t edit_distance(std::string_view a, std::string_view b, size_t bound) {
  // The names in a model have long starts and ends in common, and those cost nothing.
  const auto same = [](char x, char y) { return absl::ascii_tolower(x) == absl::ascii_tolower(y); };
  for (; !a.empty() && !b.empty() && same(a.front(), b.front()); b.remove_prefix(1)) a.remove_prefix(1);
  for (; !a.empty() && !b.empty() && same(a.back(), b.back()); b.remove_suffix(1)) a.remove_suffix(1);
  const auto [shorter, longer] = std::minmax({a.size(), b.size()});
  if (shorter == 0 || longer - shorter >= bound || bound <= 1) return std::min(longer, bound);
  size_t rest = bound - 1;
  rest = edit_distance(a.substr(1), b.substr(1), rest);
  rest = edit_distance(a.substr(1), b, rest);
  rest = edit_distance(a, b.substr(1), rest);
  if (shorter > 1 && same(a[0], b[1]) && same(a[1], b[0]))
    rest = edit_distance(a.substr(2), b.substr(2), rest);
  return rest + 1;
}

}  // namespace

Suggestion::Suggestion(std::string_view misspelt)
    : misspelt_(misspelt), bound_(std::min<size_t>((misspelt.size() + 1) / 3, 3) + 1) {}

bool Suggestion::may_be(std::string_view name) const {
  const auto [shorter, longer] = std::minmax({name.size(), misspelt_.size()});
  return longer - shorter < bound_ && longer <= longest_compared_name;
}

void Suggestion::consider(std::string_view name) {
  if (!may_be(name)) return;
  const size_t distance = edit_distance(misspelt_, name, bound_);
  if (distance >= bound_) return;
  best_ = name;
  bound_ = distance;
}

std::string Suggestion::question() const {
  return best_.empty() ? "" : "; did you mean " + quote(best_) + "?";
}

}  // namespace onnx_lsp
