// Drops the nodes that give one of their inputs unchanged.

#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {
namespace {

bool is_all(const std::optional<Integers>& list, std::int64_t number) {
  return list && std::ranges::all_of(*list, [&](std::int64_t each) { return each == number; });
}

/// Gives the operand that an arithmetic node leaves as it is, since the other is all zeros or all ones.
const Value* beside_neutral(const Draft& draft, const Node& node) {
  const bool commutes = is_op(&node, "Add And Mul Or");
  if (!commutes && !is_op(&node, "Div Pow Sub")) return nullptr;
  const double neutral = is_op(&node, "Add Or Sub") ? 0 : 1;
  if (draft.uniform(input_of(node, 1)) == neutral) return input_of(node, 0);
  return commutes && draft.uniform(input_of(node, 0)) == neutral ? input_of(node, 1) : nullptr;
}

/// Gives the input that a node's result is, provided that the two have one dtype and one shape.
const Value* passed_if_shaped_alike(const Draft& draft, const Node& node) {
  enum : std::uint8_t { Steps = 4 };
  if (is_op(&node, "Expand Flatten Reshape Squeeze Tile")) return input_of(node, 0);
  if (is_op(&node, "Slice"))
    return is_all(list_of(draft, node, "steps", Steps), 1) ? input_of(node, 0) : nullptr;
  if (!is_op(&node, "Where")) return beside_neutral(draft, node);
  const auto condition = draft.uniform(input_of(node, 0));
  return condition ? input_of(node, *condition != 0 ? 1 : 2) : nullptr;
}

bool passes_first_input(const Draft& draft, const Node& node) {
  if (is_op(&node, "Identity")) return true;
  if (is_op(&node, "Concat Max Mean Min Sum")) return node.inputs.size() == 1;
  if (is_op(&node, "Split")) return node.outputs.size() == 1;
  if (is_op(&node, "Dropout")) return input_of(node, 2) == nullptr || draft.uniform(node.inputs[2]) == 0;
  if (is_op(&node, "Pad")) return is_all(list_of(draft, node, "pads", 1), 0);
  if (is_op(&node, "Transpose")) {
    const auto order = permutation_of(draft, node);
    return order && std::ranges::is_sorted(*order);
  }
  const int dtype = draft.facts(result_of(node)).dtype;
  return is_op(&node, "Cast CastLike") && dtype != 0 && dtype == draft.facts(input_of(node, 0)).dtype;
}

}  // namespace

bool drop_no_op(Draft& draft, const Node& node) {
  const Value* result = result_of(node);
  if (result == nullptr || std::ranges::any_of(node.outputs | std::views::drop(1), is_used)) return false;
  const Value* source = passes_first_input(draft, node) ? input_of(node, 0) : nullptr;
  if (source == nullptr) {
    source = passed_if_shaped_alike(draft, node);
    if (!have_one_shape(draft.facts(source), draft.facts(result))) return false;
  }
  return draft.bypass(node, *source) && draft.count("nodes that did nothing dropped");
}

bool drop_zero_states(Draft& draft, const Node& node) {
  if (!is_op(&node, "GRU LSTM RNN")) return false;
  enum : std::uint8_t { InitialHidden = 5, InitialCell };
  int dropped = 0;
  for (const int position : {InitialHidden, InitialCell}) {
    if (draft.uniform(input_of(node, position)) != 0) continue;
    set_input(draft.change(node), position, "");
    ++dropped;
  }
  return dropped > 0 && draft.count("initial states of zeros dropped", dropped);
}

}  // namespace onnx_lsp
