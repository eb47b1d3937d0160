#include "onnx_lsp/model/source_map.h"

#include <algorithm>

namespace onnx_lsp {
namespace {

bool is_token(const Mark& mark) { return mark.part.role >= Role::Name; }
TextOffset begin_of(const Mark& mark) { return mark.range.begin; }

}  // namespace

std::span<const Mark> SourceMap::tokens() const {
  std::call_once(has_tokens_, [&] {
    std::ranges::copy_if(marks_, std::back_inserter(tokens_), is_token);
    if (!std::ranges::is_sorted(tokens_, {}, begin_of)) std::ranges::stable_sort(tokens_, {}, begin_of);
  });
  return tokens_;
}

std::span<const Mark> SourceMap::extents() const {
  std::call_once(has_extents_, [&] {
    std::ranges::remove_copy_if(marks_, std::back_inserter(extents_), is_token);
    std::ranges::stable_sort(extents_, [](const Mark& a, const Mark& b) {
      return a.range.begin != b.range.begin ? a.range.begin < b.range.begin : a.range.end > b.range.end;
    });
    enclosing_.reserve(extents_.size());
    for (const Mark& mark : extents_) {
      int around = static_cast<int>(enclosing_.size()) - 1;
      while (around >= 0 && extents_[around].range.end < mark.range.end) around = enclosing_[around];
      enclosing_.push_back(around);
    }
  });
  return extents_;
}

std::optional<TextRange> SourceMap::find(const Part& part) const {
  // Most versions of a text are asked for a few places and no more, and a table costs about this many
  // searches.
  if (constexpr size_t few = 24; lookups_++ < few) {
    const auto mark = std::ranges::find(marks_, part, &Mark::part);
    return mark == marks_.end() ? std::nullopt : std::optional(mark->range);
  }
  std::call_once(has_ranges_, [&] {
    ranges_.reserve(marks_.size());
    for (const Mark& mark : marks_) ranges_.try_emplace(mark.part, mark.range);
  });
  const auto found = ranges_.find(part);
  return found == ranges_.end() ? std::nullopt : std::optional(found->second);
}

TextRange SourceMap::locate(const Part& part) const {
  for (const Part& near : {part, {part.owner, Role::Operator}, {part.owner, Role::Name}, {part.owner}}) {
    if (const auto range = find(near)) return *range;
  }
  return {};
}

const Mark* SourceMap::token_at(TextOffset cursor) const {
  std::ignore = tokens();
  const auto after = std::ranges::upper_bound(tokens_, cursor, {}, begin_of);
  if (after == tokens_.begin() || !std::prev(after)->range.touches(cursor)) return nullptr;
  return &*std::prev(after);
}

std::vector<const Mark*> SourceMap::extents_at(TextOffset cursor) const {
  std::ignore = extents();
  std::vector<const Mark*> found;
  const auto after = std::ranges::upper_bound(extents_, cursor, {}, begin_of);
  for (int at = static_cast<int>(after - extents_.begin()) - 1; at >= 0; at = enclosing_[at]) {
    if (extents_[at].range.touches(cursor)) found.push_back(&extents_[at]);
  }
  return found;
}

std::span<const Mark> SourceMap::tokens_in(TextRange range) const {
  std::ignore = tokens();
  const auto first = std::ranges::lower_bound(tokens_, range.begin, {}, begin_of);
  return {first, std::ranges::upper_bound(first, tokens_.end(), range.end, {}, begin_of)};
}

}  // namespace onnx_lsp
