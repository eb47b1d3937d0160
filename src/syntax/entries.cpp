#include "onnx_lsp/syntax/entries.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

extern "C" const TSLanguage* tree_sitter_onnxir();
extern "C" const TSLanguage* tree_sitter_onnxrules();
extern "C" const TSLanguage* tree_sitter_onnxtxt();

namespace onnx_lsp {
namespace {

Vocabulary vocabulary_of(const TSLanguage* language) {
  Vocabulary vocabulary{.language = language, .fields = {""}};
  for (std::uint32_t kind = 0; kind < ts_language_symbol_count(language); ++kind)
    vocabulary.kinds.emplace_back(ts_language_symbol_name(language, kind));
  vocabulary.kinds.emplace_back("ERROR");
  for (std::uint32_t field = 1; field <= ts_language_field_count(language); ++field)
    vocabulary.fields.emplace_back(ts_language_field_name_for_id(language, field));
  return vocabulary;
}

SyntaxEntry entry_at(const TSTreeCursor& cursor, const Vocabulary& vocabulary) {
  const TSNode node = ts_tree_cursor_current_node(&cursor);
  const bool is_error = ts_node_is_error(node);
  return {.range = {ts_node_start_byte(node), ts_node_end_byte(node)},
          .kind = is_error ? static_cast<std::uint16_t>(vocabulary.kinds.size() - 1) : ts_node_symbol(node),
          .field = static_cast<std::uint8_t>(ts_tree_cursor_current_field_id(&cursor)),
          .is_named = ts_node_is_named(node),
          .is_extra = ts_node_is_extra(node),
          .is_error = is_error,
          .is_missing = ts_node_is_missing(node),
          .has_error = ts_node_has_error(node)};
}

/// Whether a cutout's entries, put between two children of a parent, are what a parser would have made of it.
bool fits(const Cutout& cutout, const SyntaxEntry& parent, const SyntaxEntry& before,
          const SyntaxEntry& after, const Vocabulary& vocabulary) {
  // An error next to the cutout may be part of one of its lines, such as a label above a node.
  if (cutout.entries.empty() || before.range.end > cutout.range.begin || before.has_error ||
      after.has_error || before.is_extra || after.is_extra)
    return false;
  const auto is = [&](const SyntaxEntry& entry, std::string_view kind) {
    return vocabulary.kinds[entry.kind] == kind;
  };
  if (cutout.content == Cutout::Content::Nodes)
    return is(parent, "body") || (is(before, "node") && is(after, "node"));
  return is(after, "value") &&
         (is(before, ",") || ((is(parent, "locals") || is(parent, "values")) && !before.is_named));
}

}  // namespace

const Vocabulary& Vocabulary::of(Format dialect) {
  static const Vocabulary display = vocabulary_of(tree_sitter_onnxir());
  static const Vocabulary text = vocabulary_of(tree_sitter_onnxtxt());
  return dialect == Format::Display ? display : text;
}

const Vocabulary& Vocabulary::of_rules() {
  static const Vocabulary rules = vocabulary_of(tree_sitter_onnxrules());
  return rules;
}

Abridged::Abridged(std::string_view text, std::span<const Cutout> cutouts) : whole_(text), cutouts_(cutouts) {
  if (cutouts.empty()) return;
  TextOffset done = 0;
  for (const Cutout& cutout : cutouts) {
    rest_ += text.substr(done, cutout.range.begin - done);
    places_.push_back(rest_.size());
    done = cutout.range.end;
  }
  rest_ += text.substr(done);
}

TextRange Abridged::in_whole(TextRange range) const {
  const auto moved = [&](TextOffset offset, auto next_place) -> TextOffset {
    const size_t passed = next_place - places_.begin();
    return passed == 0 ? offset : offset - places_[passed - 1] + cutouts_[passed - 1].range.end;
  };
  const TextOffset end = moved(range.end, std::ranges::lower_bound(places_, range.end));
  return {std::min(end, moved(range.begin, std::ranges::upper_bound(places_, range.begin))), end};
}

SyntaxEntries Abridged::list(TSNode root, const Vocabulary& vocabulary, std::vector<size_t>& misfits) const {
  SyntaxEntries entries;
  size_t count = ts_node_descendant_count(root);
  for (const Cutout& cutout : cutouts_) count += cutout.entries.size();
  entries.reserve(count);
  TSTreeCursor cursor = ts_tree_cursor_new(root);
  const absl::Cleanup release = [&] { ts_tree_cursor_delete(&cursor); };

  size_t next_cutout = 0;
  std::vector<size_t> open;
  // The entry that was closed last, if the next one is its sibling.
  std::optional<size_t> before;
  do {
    SyntaxEntry entry = entry_at(cursor, vocabulary);
    for (; next_cutout < cutouts_.size() && places_[next_cutout] <= entry.range.begin; ++next_cutout) {
      const Cutout& cutout = cutouts_[next_cutout];
      if (cutout.content == Cutout::Content::Nothing) continue;
      if (before && fits(cutout, entries[open.back()], entries[*before], entry, vocabulary)) {
        entries.insert(entries.end(), cutout.entries.begin(), cutout.entries.end());
      } else {
        misfits.push_back(next_cutout);
      }
    }
    entry.range = in_whole(entry.range);
    open.push_back(entries.size());
    entries.push_back(entry);
    before.reset();
    if (ts_tree_cursor_goto_first_child(&cursor)) continue;
    do {
      before = open.back();
      entries[open.back()].size = entries.size() - open.back();
      open.pop_back();
    } while (!ts_tree_cursor_goto_next_sibling(&cursor) && ts_tree_cursor_goto_parent(&cursor));
  } while (!open.empty());
  for (; next_cutout < cutouts_.size(); ++next_cutout) {
    if (cutouts_[next_cutout].content != Cutout::Content::Nothing) misfits.push_back(next_cutout);
  }
  return entries;
}

}  // namespace onnx_lsp
