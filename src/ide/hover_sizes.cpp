// Explains the symbols of a model's sizes, and the sizes at which it runs.

#include "onnx_lsp/ide/hover.h"
#include "onnx_lsp/report/markdown.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_listed_in_hover = 8;
constexpr size_t longest_requirement = 200;

/// Finds `name` as a whole word around the cursor, inside a range of the text.
std::optional<TextRange> word_at(const Text& text, TextRange around, TextOffset cursor,
                                 std::string_view name) {
  const std::string_view all = text.slice(around);
  const auto joins_word = [&](size_t at) {
    return at < all.size() && (is_word_character(all[at]) || all[at] == '.');
  };
  const size_t inside = cursor - around.begin;
  const size_t first = inside - std::min(inside, name.size());
  const size_t found = all.substr(first, 2 * name.size()).find(name);
  if (found == std::string_view::npos || first + found > inside || joins_word(first + found - 1) ||
      joins_word(first + found + name.size()))
    return std::nullopt;
  const TextOffset begin = around.begin + first + found;
  return TextRange{begin, static_cast<TextOffset>(begin + name.size())};
}

std::string axes_text(const Snapshot& snapshot, const std::string& symbol) {
  std::vector<std::string> axes;
  for (const Value* input : snapshot.index().main().inputs) {
    const Dims shape = input != nullptr ? snapshot.facts(*input).innermost().shape.value_or(Dims()) : Dims();
    for (size_t axis = 0; axis < shape.size() && axes.size() < most_listed_in_hover; ++axis) {
      if (shape[axis] == Dim::symbol(symbol))
        axes.push_back(fmt::format("axis {} of {}", axis, code_span(input->name)));
    }
  }
  return fmt::format("**Dynamic dimension**{}{}", axes.empty() ? "" : ": ", fmt::join(axes, ", "));
}

}  // namespace

Paragraphs explain_requirements(const Snapshot& snapshot, const std::vector<std::string>& symbols,
                                const Links& links) {
  if (symbols.empty()) return {};
  std::string text;
  size_t count = 0;
  for (const Requirement& each : snapshot.valid_sizes().requirements()) {
    if (std::ranges::none_of(symbols, [&](const std::string& symbol) { return each.mentions(symbol); }) ||
        ++count > most_listed_in_hover)
      continue;
    text += fmt::format("\n- {}, for {}{}", code_span(shortened(each.text(), longest_requirement)),
                        link_to_node(snapshot, *each.nodes.front(), links),
                        each.nodes.size() > 1 ? fmt::format(" and {} more", each.nodes.size() - 1) : "");
  }
  if (count > most_listed_in_hover) text += fmt::format("\n- and {} more", count - most_listed_in_hover);
  return text.empty() ? Paragraphs() : Paragraphs{"**Runs only where**" + text};
}

std::optional<std::pair<TextRange, Paragraphs>> explain_symbol(const Snapshot& snapshot, TextOffset cursor,
                                                               const Links& links) {
  const auto extents = snapshot.map().extents_at(cursor);
  const auto type = std::ranges::find(extents, Role::Type, [](const Mark* each) { return each->part.role; });
  if (type == extents.end() && !snapshot.is_compact()) return std::nullopt;
  // The compact view also has symbols in the lines that define its sizes.
  const Text& text = snapshot.text();
  const TextRange around = type != extents.end() ? (*type)->range : text.line(text.line_of(cursor));
  for (const std::string& symbol : snapshot.inference().symbols) {
    const auto range = word_at(text, around, cursor, symbol);
    if (!range) continue;
    Paragraphs found{code_block({symbol}), axes_text(snapshot, symbol)};
    std::ranges::move(explain_requirements(snapshot, {symbol}, links), std::back_inserter(found));
    return std::pair(*range, std::move(found));
  }
  for (const auto& [symbol, node] : snapshot.inference().data_symbols) {
    if (const auto range = word_at(text, around, cursor, symbol))
      return std::pair(*range,
                       Paragraphs{code_block({symbol}), fmt::format("This size depends on the data at {}.",
                                                                    link_to_node(snapshot, *node, links))});
  }
  return std::nullopt;
}

}  // namespace onnx_lsp
