#include "onnx_lsp/editing/nodes.h"
#include "onnx_lsp/ide/edit/actions.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

Action expose(const Snapshot& snapshot, const Value& value) {
  Editor editor(snapshot);
  editor.add_output(value);
  return {fmt::format("Expose {} as a graph output", quote(value.name)), editor.finish()};
}

/// Removes a node, so that what used its result uses its first input. An output keeps its name, through an
/// Identity.
Action bypass(const Snapshot& snapshot, const Node& node) {
  Editor editor(snapshot);
  ChangeSet changes;
  const Value& result = *node.outputs.front();
  if (result.returns.empty()) {
    changes.remove(node);
    for (const Use& use : result.uses) changes.set_input(use, node.proto->input(0));
  } else {
    NodeProto identity;
    identity.set_name(node.proto->name());
    identity.set_op_type("Identity");
    identity.add_input(node.proto->input(0));
    identity.add_output(std::string(result.name));
    editor.replace_node(node, identity);
  }
  return {fmt::format("Bypass this {}", printable(node.proto->op_type())), editor.spell(changes)};
}

bool can_bypass(const Node& node) {
  return !is_broken(*node.proto) && value_at(node.inputs, 0) != nullptr &&
         value_at(node.outputs, 0) != nullptr &&
         std::ranges::none_of(node.outputs | std::views::drop(1), is_used) &&
         (node.proto->op_type() != "Identity" || node.outputs.front()->returns.empty());
}

}  // namespace

std::vector<Action> refactorings(const Snapshot& snapshot, TextOffset cursor) {
  std::vector<Action> actions;
  if (snapshot.is_view()) return actions;
  const Node* node = snapshot.node_at(cursor);
  const Value* value = snapshot.value_at(cursor);
  if (value == nullptr && node != nullptr && !node->outputs.empty()) value = node->outputs.front();
  if (value != nullptr && value->producer != nullptr && !value->is_output &&
      value->scope == &snapshot.index().main())
    actions.push_back(expose(snapshot, *value));
  if (node != nullptr && can_bypass(*node)) actions.push_back(bypass(snapshot, *node));
  std::erase_if(actions, [](const Action& action) { return action.edits.empty(); });
  return actions;
}

}  // namespace onnx_lsp
