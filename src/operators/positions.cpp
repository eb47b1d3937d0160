// Finds the largest of the positions that a model counts out with a Range, and then looks up in a table.

#include "onnx_lsp/operators/requirements.h"

namespace onnx_lsp {
namespace {

/// Positions are followed back through this many nodes.
constexpr int most_steps = 32;

Dim only_element(const Facts& facts) {
  return facts.contents && facts.contents->size() == 1 ? facts.contents->front() : Dim();
}

/// Whether a node's result has each element of its first input and no other, unless the result is empty.
bool keeps_elements(const Node& node, const Facts& result) {
  constexpr auto movers = std::to_array<std::string_view>(
      {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Tile"});
  const std::string& op = node.proto->op_type();
  return op == "Cast" ? result.dtype == TensorProto::INT64 || result.dtype == TensorProto::INT32
                      : std::ranges::count(movers, op) > 0;
}

/// Gives the largest element of a value that is not empty, or an unknown.
Dim largest_element(const Value* value, Evaluator& evaluator) {
  Dim offset = 0;
  for (int step = 0; step < most_steps && value != nullptr; ++step) {
    const Facts& facts = evaluator.facts_behind(*value);
    const Node* node = value->producer;
    if (node == nullptr || node->record == nullptr || !node->record->domain.empty() || node->inputs.empty())
      return {};
    const auto operand = [&](size_t position) {
      const Value* input = value_at(node->inputs, position);
      return input != nullptr ? only_element(evaluator.facts_behind(*input)) : Dim();
    };
    const std::string& op = node->proto->op_type();
    value = node->inputs.front();
    if (op == "Range") {
      const bool rises = facts.shape && facts.shape->size() == 1 && at_most(1, operand(2));
      return rises ? offset + operand(0) + (facts.shape->front() - 1) * operand(2) : Dim();
    }
    if (op == "Add" && operand(0).is_known()) {
      offset = offset + operand(0);
      value = node->inputs.back();
    } else if (op == "Add" || op == "Sub") {
      offset = op == "Add" ? offset + operand(1) : offset - operand(1);
    } else if (!keeps_elements(*node, facts)) {
      return {};
    }
  }
  return {};
}

}  // namespace

void require_indices_below(const NodeFacts& node, int input, const Dim& size) {
  if (!node.has(input) || !node.evaluator.gathers_conditions()) return;
  node.require_unless_empty({.slack = size - 1 - largest_element(node.node.inputs[input], node.evaluator)});
}

}  // namespace onnx_lsp
