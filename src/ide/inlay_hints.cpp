#include "onnx_lsp/ide/inlay_hints.h"

#include <absl/strings/match.h>
#include <onnx/defs/schema.h>

#include "onnx_lsp/model/spelling.h"

namespace onnx_lsp {
namespace {

std::optional<InlayHint> type_hint(const Snapshot& snapshot, const Node& node, const Mark& token) {
  const Value* value = node.outputs[token.part.index];
  if (value == nullptr || snapshot.facts(*value).kind == Kind::Unknown) return std::nullopt;
  const Facts& facts = snapshot.facts(*value);
  const auto annotation = snapshot.map().find({node.proto, Role::Type, token.part.index});
  // A `value_info` of ONNX text is far from its node, so it does not count as saying so here.
  const bool is_said = snapshot.inference().is_as_declared[value->id] && (annotation || value->is_output) &&
                       value->scope->root().callers.empty();
  if (is_said || (annotation && snapshot.text().slice(*annotation) == "<" + display_type(facts) + ">"))
    return std::nullopt;
  return InlayHint{annotation.value_or(token.range).end, ": " + describe(facts), true};
}

/// An operator's first input is the one it works on, and a name such as `B` says nothing.
std::optional<InlayHint> name_hint(const Node& node, const Mark& token) {
  const auto position = static_cast<size_t>(token.part.index);
  std::string_view name;
  if (node.callee != nullptr && position < node.callee->inputs.size())
    name = node.callee->function->input(token.part.index);
  if (node.schema != nullptr && position < node.schema->inputs().size() &&
      node.schema->inputs()[position].GetOption() != onnx::OpSchema::Variadic) {
    name = node.schema->inputs()[position].GetName();
  }
  const bool is_operand =
      name.size() == 1 && node.schema != nullptr && node.schema->inputs().size() == 2 && name != "K";
  if (name.empty() || position == 0 || is_operand ||
      absl::EqualsIgnoreCase(node.proto->input(token.part.index), name))
    return std::nullopt;
  return InlayHint{token.range.begin, printable(name) + ":", false};
}

}  // namespace

std::vector<InlayHint> inlay_hints(const Snapshot& snapshot, TextRange range) {
  std::vector<InlayHint> hints;
  for (const Mark& token : snapshot.map().tokens_in(range)) {
    const Node* node = snapshot.index().node_of(token.part.owner);
    if (node == nullptr) continue;
    auto hint = token.part.role == Role::Output  ? type_hint(snapshot, *node, token)
                : token.part.role == Role::Input ? name_hint(*node, token)
                                                 : std::nullopt;
    if (hint) hints.push_back(std::move(*hint));
  }
  return hints;
}

}  // namespace onnx_lsp
