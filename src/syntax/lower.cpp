#include "onnx_lsp/syntax/lower.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <ranges>

#include "onnx_lsp/syntax/display/other_dumps.h"

namespace onnx_lsp {

Lowered lower(const Tree& tree, const std::shared_ptr<const Text>& shared, KeptLines* kept) {
  const Text& text = *shared;
  Lowered lowered;
  Lines lines(lowered, kept);
  const Syntax document = tree.root(text);
  if (auto other = find_other_dump(text.str())) {
    if (kept != nullptr) *kept = {};
    lowered.model.is_fragment = true;
    lowered.errors.push_back(std::move(*other));
    return lowered;
  }
  if (kept != nullptr) kept->start(lowered, shared);
  report_syntax_errors(document, text, tree.dialect(), lowered);
  for (const TextRange range : tree.passed_over()) {
    note_unparsed(text.slice(range), lowered);
    if (lowered.errors.empty()) lowered.errors.push_back(syntax_error(range, "this cannot be read"));
  }
  (tree.dialect() == Format::Display ? lower_display : lower_text)(document, lowered, lines);
  if (kept != nullptr) kept->finish(lowered);
  const auto& proto = lowered.model.proto();
  if (!proto.has_graph() && lowered.errors.empty() &&
      (proto.functions().empty() || !lowered.model.is_fragment)) {
    const TextRange first_line = text.line(text.line_of(document.range().begin));
    lowered.errors.push_back(
        syntax_error(first_line, tree.dialect() == Format::Display
                                     ? "no graph here: expected what onnx_ir prints, such as `graph(name=…`"
                                     : "no graph here: expected `name (inputs) => (outputs) { nodes }`"));
  }
  return lowered;
}

std::vector<Syntax> salvage(const Syntax& syntax) {
  if (!syntax || !syntax.has_error()) {
    const auto children = syntax.children();
    return {children.begin(), children.end()};
  }
  std::vector<Syntax> found;
  std::vector<Syntax> pending;
  const auto open = [&](const Syntax& parent) {
    const auto children = parent.children();
    pending.insert(pending.end(), children.rbegin(), children.rend());
  };
  for (open(syntax); !pending.empty();) {
    const Syntax next = pending.back();
    pending.pop_back();
    next.is_error() ? open(next) : found.push_back(next);
  }
  return found;
}

bool is_damaged(const Syntax& node) {
  if (!node.has_error()) return false;
  for (std::vector<Syntax> pending{node}; !pending.empty();) {
    const Syntax next = pending.back();
    pending.pop_back();
    if (next.is_error() || next.is_missing()) return true;
    for (const Syntax& child : next.children()) {
      if (child.has_error() && child.kind() != "body") pending.push_back(child);
    }
  }
  return false;
}

std::vector<std::string_view> split_numbers(std::string_view run) {
  // A split at any of several characters would make a call for each byte, which shows in a text with weights.
  const auto separates = [](char each) { return each == ',' || absl::ascii_isspace(each); };
  std::vector<std::string_view> numbers;
  for (auto at = run.begin(); (at = std::find_if_not(at, run.end(), separates)) != run.end();) {
    const auto end = std::find_if(at, run.end(), separates);
    numbers.emplace_back(std::exchange(at, end), end);
  }
  return numbers;
}

bool is_integer_literal(std::string_view number) {
  if (number.starts_with('-')) number.remove_prefix(1);
  return !number.empty() && std::ranges::all_of(number, absl::ascii_isdigit);
}

bool Nesting::is_too_deep(const Syntax& syntax, Lowered& lowered) const {
  if (depth_ <= max_nesting) return false;
  const TextOffset begin = syntax.range().begin;
  lowered.errors.push_back(
      syntax_error({begin, begin + 1}, fmt::format("nested over the limit of {} levels", max_nesting)));
  return true;
}

}  // namespace onnx_lsp
