#include "onnx_lsp/syntax/tree.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <future>

#include "onnx_lsp/syntax/parser.h"
#include "onnx_lsp/syntax/plain_lines.h"

namespace onnx_lsp {
namespace {

/// A stretch of fewer bytes is not worth a thread.
constexpr TextOffset shortest_half = 128 << 10;

/// Guesses from the layout which lines, from the middle of a dump on, are nodes of one body.
TextRange guess_later_nodes(const Text& text) {
  const auto line = [&](std::uint32_t number) { return text.slice(text.line(number)); };
  const auto indent = [&](std::uint32_t number) { return line(number).find_first_not_of(" \t"); };
  const auto starts_node = [&](std::uint32_t number) { return absl::StrContains(line(number), " |  #"); };
  constexpr std::uint32_t lines_tried = 256;
  std::uint32_t middle = text.line_of(text.size() / 2);
  while (text.line(middle).begin < text.size() && !starts_node(middle)) ++middle;
  std::optional<std::uint32_t> first;
  for (std::uint32_t number = middle; number < middle + lines_tried; ++number) {
    if (starts_node(number) && (!first || indent(number) < indent(*first))) first = number;
  }
  if (!first) return {};
  // The number of a node is aligned on the right, so that a later one may start further left.
  const size_t least = std::max<size_t>(indent(*first), 2) - 1;
  std::uint32_t end = *first + 1;
  while (text.line(end).begin < text.size() && indent(end) >= least) ++end;
  return {text.line(*first).begin, text.line(end).begin};
}

SyntaxEntries list_whole(const Parsed& parsed, Format dialect) {
  std::vector<size_t> misfits;
  return Abridged({}, {}).list(ts_tree_root_node(parsed.tree.get()), Vocabulary::of(dialect), misfits);
}

/// Parses lines of a dump as the body of a function. Gives no entries if they are no such body.
SyntaxEntries parse_lines(const Text& text, TextRange range, const ShouldStop& should_stop) {
  constexpr std::string_view opening = "def a::b() {\n";
  const std::string whole = fmt::format("{}{}}}", opening, text.slice(range));
  const Parsed parsed = run_parser({whole, Format::Display, should_stop});
  SyntaxEntries entries = list_whole(parsed, Format::Display);
  const auto body = std::ranges::find(entries, "body", [](const SyntaxEntry& each) {
    return Vocabulary::of(Format::Display).kinds[each.kind];
  });
  if (entries.front().has_error || !parsed.passed_over.empty() || body == entries.end() ||
      body->size != entries.end() - body)
    return {};
  // The body's own entry and those of its braces are left out.
  entries.erase(entries.begin(), body + 2);
  entries.pop_back();
  for (SyntaxEntry& each : entries) each.range = each.range.moved(range.begin - opening.size());
  return entries;
}

}  // namespace

Syntax Syntax::operator[](std::string_view field) const {
  for (const auto* child = entry_ + 1; child != entry_ + entry_->size; child += child->size) {
    if (child->field != 0 && vocabulary_->fields[child->field] == field) return {child, text_, vocabulary_};
  }
  return {};
}

Syntax::List Syntax::children() const {
  List children;
  for (const auto* child = entry_ + 1; child != entry_ + entry_->size; child += child->size)
    children.emplace_back(child, text_, vocabulary_);
  return children;
}

Syntax::List Syntax::items() const {
  List items;
  for (const auto* child = entry_ + 1; child != entry_ + entry_->size; child += child->size) {
    if (child->is_named && !child->is_extra && !child->is_error && !child->is_missing)
      items.emplace_back(child, text_, vocabulary_);
  }
  return items;
}

void Tree::edit(TextRange replaced, size_t new_length) {
  if (!reusable_) return;
  // Only byte offsets are ever read from the tree, so its rows and columns are left to drift.
  const TSInputEdit edit{.start_byte = replaced.begin,
                         .old_end_byte = replaced.end,
                         .new_end_byte = static_cast<TextOffset>(replaced.begin + new_length)};
  ts_tree_edit(reusable_.get(), &edit);
}

void Tree::parse_short(const Text& text, const ShouldStop& should_stop) {
  Parsed parsed = run_parser({text.str(), dialect_, should_stop, reusable_.get(), true});
  // Recovery from an error depends on what was reused, and a result must not depend on the edits behind it.
  if (reusable_ && ts_node_has_error(ts_tree_root_node(parsed.tree.get())))
    parsed = run_parser({text.str(), dialect_, should_stop, nullptr, true});
  entries_ = list_whole(parsed, dialect_);
  passed_over_ = std::move(parsed.passed_over);
  reusable_ = passed_over_.empty() ? std::move(parsed.tree) : nullptr;
}

void Tree::parse_long(const Text& text, const ShouldStop& should_stop, std::span<const TextRange> skipped) {
  std::vector<Cutout> cutouts;
  TextOffset done = 0;
  for (const TextRange range : skipped) {
    if (dialect_ == Format::Text) cut_plain_lines(text.str(), {done, range.begin}, cutouts);
    done = cutouts.emplace_back(Cutout{range}).range.end;
  }
  if (dialect_ == Format::Text) cut_plain_lines(text.str(), {done, text.size()}, cutouts);
  std::future<SyntaxEntries> half;
  if (const TextRange later =
          dialect_ == Format::Display && cutouts.empty() ? guess_later_nodes(text) : TextRange();
      later.end - later.begin >= shortest_half) {
    cutouts.push_back({later, Cutout::Content::Nodes});
    half = std::async(std::launch::async, [&, later] { return parse_lines(text, later, should_stop); });
  }

  for (bool is_retry = false;; is_retry = true) {
    const Abridged rest(text.str(), cutouts);
    const Parsed parsed = run_parser({rest.text(), dialect_, should_stop});
    if (half.valid()) cutouts.front().entries = half.get();
    std::vector<size_t> misfits;
    entries_ = rest.list(ts_tree_root_node(parsed.tree.get()), Vocabulary::of(dialect_), misfits);
    if (misfits.empty()) {
      for (const TextRange range : parsed.passed_over) passed_over_.push_back(rest.in_whole(range));
      return;
    }
    // The lines that did not fit are parsed with the rest, and if others then do not, all are.
    for (const size_t misfit : misfits) cutouts[misfit].entries.clear();
    std::erase_if(cutouts, [&](const Cutout& each) {
      return each.content != Cutout::Content::Nothing && (is_retry || each.entries.empty());
    });
  }
}

void Tree::parse(const Text& text, Format dialect, const ShouldStop& should_stop,
                 std::span<const TextRange> skipped) {
  const bool is_short = text.size() < long_text && skipped.empty();
  if (!is_short || dialect != dialect_) clear();
  dialect_ = dialect;
  is_short ? parse_short(text, should_stop) : parse_long(text, should_stop, skipped);
}

}  // namespace onnx_lsp
