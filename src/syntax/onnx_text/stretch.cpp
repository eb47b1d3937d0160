#include "onnx_lsp/syntax/onnx_text/stretch.h"

#include <fmt/format.h>

#include <algorithm>

namespace onnx_lsp {
namespace {

// A stretch is read in a graph of its own, between two nodes that stand in for its neighbours.
constexpr std::string_view opening = "g () => () {\n";
constexpr std::string_view neighbour = "a = A ()";
/// The parser may take the start of the other for the rest of an unfinished line, but not this one.
constexpr std::string_view labelled_neighbour = "[a] a = A ()";

/// Whether each string ends on its line and each brace has its partner. If not, a text's other errors may
/// make up for it.
bool is_closed(std::string_view text) {
  int depth = 0;
  for (size_t at = 0; at < text.size() && depth >= 0; ++at) {
    depth += text[at] == '{' ? 1 : text[at] == '}' ? -1 : 0;
    if (text[at] == '#') {
      at = std::min(text.find_first_of("\r\n", at), text.size());
    } else if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"' && text[at] != '\n' && text[at] != '\r';)
        at += text[at] == '\\' ? 2 : 1;
      if (at >= text.size() || text[at] != '"') return false;
    }
  }
  return depth == 0;
}

bool has_body(const NodeProto* node) {
  bool has_one = false;
  for_each_body(*node, [&](const auto&, const auto&) { has_one = true; });
  return has_one;
}

/// The graph that is made for a stretch.
struct StretchGraph {
  StretchGraph(std::string_view content, std::string_view next) {
    const auto text =
        std::make_shared<const Text>(fmt::format("{}{}{}{}\n}}", opening, neighbour, content, next));
    lowered = lower(Tree(*text, Format::Text), text);
    own.begin = opening.size() + neighbour.size();
    own.end = own.begin + content.size();
    const auto is_intact = [&](const NodeProto& node, TextOffset begin, size_t length) {
      return !is_broken(node) &&
             mark_of(node)->range == TextRange{begin, static_cast<TextOffset>(begin + length)};
    };
    const auto is_own = [&](const Diagnostic& each) { return each.range && own.holds(*each.range); };
    is_confined = lowered.model.proto().functions().empty() && nodes().size() > 1 &&
                  is_intact(nodes()[0], opening.size(), neighbour.size()) &&
                  is_intact(*nodes().rbegin(), own.end, next.size()) &&
                  std::ranges::all_of(lowered.errors, is_own);
  }

  Repeated<NodeProto>& nodes() { return *lowered.model.proto().mutable_graph()->mutable_node(); }
  std::vector<Mark>::iterator mark_of(const NodeProto& node) {
    return std::ranges::find(lowered.marks, Part{&node}, &Mark::part);
  }

  Lowered lowered;
  TextRange own;
  /// Whether the stretch has left its neighbours as they are.
  bool is_confined = false;
};

}  // namespace

void BrokenStretch::move_by(TextOffset shift) {
  range = range.moved(shift);
  for (Diagnostic& each : errors) each.range = each.range.value_or(TextRange()).moved(shift);
}

std::optional<Stretch> read_stretch(const Text& text, TextRange range) {
  const std::string content = text.copy(range);
  // These could have the whole text read as something else.
  if (is_binary(content) || detect_format(content)) return std::nullopt;
  StretchGraph attempt(content, neighbour);
  if (!attempt.lowered.errors.empty()) {
    if (!is_closed(content)) return std::nullopt;
    if (!attempt.is_confined) attempt = {content, labelled_neighbour};
  }
  if (!attempt.is_confined) return std::nullopt;

  auto& nodes = attempt.nodes();
  Lowered& lowered = attempt.lowered;
  Stretch stretch{
      .memory = lowered.model.memory(),
      .nodes = {nodes.pointer_begin() + 1, nodes.pointer_end() - 1},
      .marks = {attempt.mark_of(nodes[1]), attempt.mark_of(*nodes.rbegin())},
      .syntax = {attempt.own, std::move(lowered.errors), std::move(lowered.model.unparsed_words)}};
  if (std::ranges::any_of(stretch.nodes, has_body)) return std::nullopt;
  const TextOffset shift = range.begin - attempt.own.begin;
  stretch.syntax.move_by(shift);
  for (Mark& mark : stretch.marks) mark.range = mark.range.moved(shift);
  return stretch;
}

}  // namespace onnx_lsp
