#include "onnx_lsp/rewrite/misjudged.h"

#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {
namespace {

/// The runtime takes one known size that is gathered from a shape for a scalar, which TopK refuses.
bool settle_top_k(Draft& draft, const Node& node) {
  const Value* count = input_of(node, 1);
  const auto known = draft.integers(count);
  if (!known || count->is_constant()) return false;
  draft.change(node).set_input(1, draft.add_integers(*known));
  return true;
}

/// The kernel of Range takes a list of one number for a scalar, and its inference does not.
bool settle_range(Draft& draft, const Node& node) {
  const auto is_list = [&](const Value* input) { return draft.facts(input).shape == Dims{1}; };
  for (int at = 0; at < std::ssize(node.inputs); ++at) {
    if (!is_list(node.inputs[at])) continue;
    const std::string scalar = draft.insert(node, "Squeeze", {node.proto->input(at)});
    draft.change(node).set_input(at, scalar);
  }
  return std::ranges::any_of(node.inputs, is_list);
}

/// The kernel of Slice goes backwards to the start if the end is the largest integer, and its inference gives
/// an empty tensor. Both go to the start for the least integer.
bool settle_slice(Draft& draft, const Node& node) {
  enum : std::uint8_t { Starts = 1, Ends, Axes, Steps };
  auto ends = draft.integers(input_of(node, Ends));
  const auto steps = draft.integers(input_of(node, Steps));
  if (!ends || !steps || ends->size() != steps->size()) return false;
  const Integers given = *ends;
  for (size_t at = 0; at < given.size(); ++at) {
    if ((*steps)[at] < 0 && (given[at] == INT32_MAX || given[at] == INT64_MAX)) (*ends)[at] = -given[at];
  }
  if (*ends == given) return false;
  std::string name = draft.add_integers(*ends);
  if (const std::int64_t dtype = draft.facts(node.inputs[Ends]).dtype; dtype != TensorProto::INT64)
    name = draft.insert(node, "Cast", {name}, {onnx::MakeAttribute("to", dtype)});
  draft.change(node).set_input(Ends, name);
  return true;
}

/// The optimiser drops an Expand that takes a size from 1 to 0, as if it did nothing. A Slice empties the
/// axis first.
bool settle_emptying_expand(Draft& draft, const Node& node) {
  const auto target = draft.integers(input_of(node, 1));
  const auto& from = draft.facts(input_of(node, 0)).shape;
  constexpr int first_with_slice_inputs = 10;
  if (!target || !from || target->size() > from->size() || draft.opset() < first_with_slice_inputs)
    return false;
  Integers axes;
  for (size_t at = 0, axis = from->size() - target->size(); at < target->size(); ++at, ++axis) {
    if ((*target)[at] == 0 && (*from)[axis] == 1) axes.push_back(static_cast<std::int64_t>(axis));
  }
  if (axes.empty()) return false;
  const std::string zeros = draft.add_integers(Integers(axes.size()));
  const std::string emptied =
      draft.insert(node, "Slice", {node.proto->input(0), zeros, zeros, draft.add_integers(axes)});
  draft.change(node).set_input(0, emptied);
  return true;
}

}  // namespace

bool settle_misjudged(Draft& draft, const Node& node) {
  const bool is_edited = (is_op(&node, "TopK") && settle_top_k(draft, node)) ||
                         (is_op(&node, "Range") && settle_range(draft, node)) ||
                         (is_op(&node, "Slice") && settle_slice(draft, node)) ||
                         (is_op(&node, "Expand") && settle_emptying_expand(draft, node));
  return is_edited ? draft.count("nodes rewritten that ONNX Runtime would misjudge")
                   : settle_pool(draft, node);
}

void settle_misjudged_nodes(Draft& draft) {
  for (const Node& node : draft.index().nodes()) {
    if (node.scope->root().function == nullptr) settle_misjudged(draft, node);
  }
  draft.commit();
}

}  // namespace onnx_lsp
