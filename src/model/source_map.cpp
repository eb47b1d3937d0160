#include "onnx_lsp/model/source_map.h"

#include <algorithm>

namespace onnx_lsp {
namespace {

bool is_token(const Mark& mark) { return mark.part.role >= Role::Name; }
TextOffset begin_of(const Mark& mark) { return mark.range.begin; }
bool starts_before(const Mark& a, const Mark& b) { return a.range.begin < b.range.begin; }

bool is_before_or_around(const Mark& a, const Mark& b) {
  return a.range.begin != b.range.begin ? a.range.begin < b.range.begin : a.range.end > b.range.end;
}

}  // namespace

SourceMap::SourceMap(const std::shared_ptr<const SourceMap>& earlier, TextRange old_range, TextRange range,
                     std::vector<Mark> marks)
    : base_(earlier->base_ ? earlier->base_ : earlier),
      replacements_(earlier->replacements_),
      marks_(std::move(marks)) {
  const auto shifted = [&](TextRange each) {
    return each.moved(each.begin >= old_range.end ? range.end - old_range.end : 0);
  };
  for (const Mark& mark : earlier->base_ ? std::span(earlier->marks_) : std::span<const Mark>()) {
    if (!old_range.holds(mark.range)) marks_.push_back({mark.part, shifted(mark.range)});
  }
  // The earlier replacements that the new one touches become one with it.
  const auto first = std::ranges::partition_point(
      replacements_, [&](const Replacement& each) { return each.now.end < old_range.begin; });
  const auto last = std::ranges::partition_point(
      replacements_, [&](const Replacement& each) { return each.now.begin <= old_range.end; });
  Replacement joined{{moved(old_range.begin, &Replacement::now, &Replacement::in_base),
                      moved(old_range.end, &Replacement::now, &Replacement::in_base)},
                     range};
  if (first != last && first->now.begin <= old_range.begin) {
    joined.in_base.begin = first->in_base.begin;
    joined.now.begin = first->now.begin;
  }
  if (first != last && last[-1].now.end >= old_range.end) {
    joined.in_base.end = last[-1].in_base.end;
    joined.now.end = last[-1].now.end + range.end - old_range.end;
  }
  for (auto later = last; later != replacements_.end(); ++later) later->now = shifted(later->now);
  replacements_.insert(replacements_.erase(first, last), joined);
}

TextOffset SourceMap::moved(TextOffset offset, Side from, Side to) const {
  const auto after =
      std::ranges::upper_bound(replacements_, offset, {}, [&](const auto& each) { return (each.*from).end; });
  return after == replacements_.begin() ? offset : offset - (after[-1].*from).end + (after[-1].*to).end;
}

TextRange SourceMap::moved_from_base(TextRange range) const {
  return {moved(range.begin, &Replacement::in_base, &Replacement::now),
          moved(range.end, &Replacement::in_base, &Replacement::now)};
}

void SourceMap::merge(std::span<const Mark> of_base, std::vector<Mark>& own,
                      bool (*is_before)(const Mark&, const Mark&)) const {
  std::vector<Mark> all;
  all.reserve(of_base.size() + own.size());
  auto replaced = replacements_.begin();
  auto next = own.begin();
  for (const Mark& mark : of_base) {
    while (replaced != replacements_.end() && replaced->in_base.end <= mark.range.begin) ++replaced;
    if (replaced != replacements_.end() && replaced->in_base.holds(mark.range)) continue;
    const Mark kept{mark.part, moved_from_base(mark.range)};
    while (next != own.end() && is_before(*next, kept)) all.push_back(*next++);
    all.push_back(kept);
  }
  all.insert(all.end(), next, own.end());
  own = std::move(all);
}

std::span<const Mark> SourceMap::tokens() const {
  std::call_once(has_tokens_, [&] {
    std::ranges::copy_if(marks_, std::back_inserter(tokens_), is_token);
    if (!std::ranges::is_sorted(tokens_, {}, begin_of)) std::ranges::stable_sort(tokens_, {}, begin_of);
    if (base_) merge(base_->tokens(), tokens_, starts_before);
  });
  return tokens_;
}

std::span<const Mark> SourceMap::extents() const {
  std::call_once(has_extents_, [&] {
    std::ranges::remove_copy_if(marks_, std::back_inserter(extents_), is_token);
    std::ranges::stable_sort(extents_, is_before_or_around);
    if (base_) merge(base_->extents(), extents_, is_before_or_around);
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
  if (const auto own = find_own(part); own || !base_) return own;
  const auto found = base_->find(part);
  return found ? std::optional(moved_from_base(*found)) : std::nullopt;
}

std::optional<TextRange> SourceMap::find_own(const Part& part) const {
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
