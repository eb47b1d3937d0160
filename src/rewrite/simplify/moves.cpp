// Simplifies the nodes that only move elements: Reshape, Transpose, Expand and their like.

#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {
namespace {

constexpr size_t longest_chain = 6;

bool is_move(const Node* node) { return has_trait(node, Trait::Reshaping) || is_op(node, "Transpose"); }

/// Whether a move leaves the elements in their order. A Transpose does if it moves only axes of size 1.
bool keeps_order(const Draft& draft, const Node& node) {
  if (!is_op(&node, "Transpose")) return true;
  const auto& shape = draft.facts(node.inputs.front()).shape;
  auto order = permutation_of(draft, node);
  if (!shape || !order || order->size() != shape->size()) return false;
  std::erase_if(*order, [&](std::int64_t axis) { return (*shape)[axis] == 1; });
  return std::ranges::is_sorted(*order);
}

/// For each axis of a value, this lists the axes of an earlier value that are merged in it, but for those of
/// size 1.
using Grouping = std::vector<Integers>;

/// Divides the axes among the sizes of a new shape. Returns nothing if that shape cuts through one of them.
std::optional<Grouping> regrouped(const Grouping& groups, const Dims& source, const Dims& shape) {
  Integers axes;
  for (const Integers& group : groups) axes.insert(axes.end(), group.begin(), group.end());
  Grouping result;
  auto next = axes.begin();
  for (const Dim& size : shape) {
    Integers& group = result.emplace_back();
    for (Dim taken = 1; taken != size; taken = taken * source[*next++]) {
      if (next == axes.end()) return std::nullopt;
      group.push_back(*next);
    }
  }
  return next == axes.end() ? std::optional(result) : std::nullopt;
}

/// Finds the one Transpose that does what a chain of moves does. The chain has its last node first.
std::optional<Integers> as_permutation(const Draft& draft, std::span<const Node* const> chain,
                                       const Dims& source) {
  const bool only_transposes =
      std::ranges::all_of(chain, [](const Node* each) { return is_op(each, "Transpose"); });
  if (!only_transposes && !has_common_dtype(draft.facts(result_of(*chain.front())))) return std::nullopt;
  Grouping groups;
  Integers ones;
  for (std::int64_t axis = 0; axis < std::ssize(source); ++axis) {
    groups.emplace_back();
    (source[axis] == 1 && !only_transposes ? ones : groups.back()).push_back(axis);
  }
  for (const Node* node : chain | std::views::reverse) {
    const auto& shape = draft.facts(result_of(*node)).shape;
    const auto order = is_op(node, "Transpose") ? permutation_of(draft, *node) : std::nullopt;
    auto next = order || !shape ? std::optional(Grouping()) : regrouped(groups, source, *shape);
    if (!next || !shape || (order && order->size() != groups.size())) return std::nullopt;
    for (const std::int64_t axis : order.value_or(Integers())) next->push_back(groups[axis]);
    groups = std::move(*next);
  }
  if (groups.size() != source.size() ||
      std::ranges::any_of(groups, [](const Integers& each) { return each.size() > 1; }))
    return std::nullopt;
  Integers order;
  auto one = ones.begin();
  for (const Integers& group : groups) order.push_back(group.empty() ? *one++ : group.front());
  return order;
}

/// Finds the axes of size 1 that make `to` of `from`, if that is all the difference.
std::optional<Integers> inserted_axes(const Dims& from, const Dims& to) {
  Integers axes;
  size_t next = 0;
  for (std::int64_t axis = 0; axis < std::ssize(to); ++axis) {
    if (next < from.size() && to[axis] == from[next]) {
      ++next;
    } else if (to[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return next == from.size() && !axes.empty() ? std::optional(axes) : std::nullopt;
}

/// Has a node give its result straight from a value that has the same elements in the same order.
bool reshape_from(Draft& draft, const Node& node, const Value& source) {
  const auto& from = draft.facts(&source).shape;
  const auto& to = draft.facts(result_of(node)).shape;
  const std::string name(source.name);
  if (from && from == to) return draft.bypass(node, source);
  if (!has_common_dtype(draft.facts(&source))) return false;
  if (const auto axes = from && to ? inserted_axes(*from, *to) : std::nullopt) {
    set_list(draft, draft.become(node, "Unsqueeze", {name}), "axes", *axes);
  } else if (const auto target = to ? reshape_target(from.value_or(Dims()), *to) : std::nullopt) {
    draft.become(node, "Reshape", {name, draft.add_integers(*target)});
  } else {
    if (!is_op(&node, "Reshape") || &source == node.inputs.front()) return false;
    // A target that copies no size of the input serves any input.
    const auto& sizes = draft.facts(input_of(node, 1)).contents;
    const auto is_own = [](const Dim& each) { return each == -1 || at_most(1, each); };
    if (integer_of(node, "allowzero") == 0 && !(sizes && std::ranges::all_of(*sizes, is_own))) return false;
    draft.change(node).set_input(0, name);
  }
  return true;
}

bool settle_expand(Draft& draft, const Node& node) {
  const auto& from = draft.facts(node.inputs.front()).shape;
  const auto& to = draft.facts(result_of(node)).shape;
  if (!from || !to || to->size() < from->size()) return false;
  Dims target = *to;
  for (size_t back = 1; back <= from->size(); ++back) {
    if (Dim& size = target[target.size() - back]; size == (*from)[from->size() - back]) size = 1;
  }
  const auto numbers = as_integers(target);
  if (numbers) draft.change(node).set_input(1, draft.add_integers(*numbers));
  return numbers.has_value();
}

}  // namespace

/// Gives a Reshape or an Expand a constant in the place of a target that is computed.
bool settle_target(Draft& draft, const Node& node) {
  if (!is_op(&node, "Expand Reshape") || input_of(node, 1) == nullptr || draft.integers(node.inputs[1]))
    return false;
  return (is_op(&node, "Expand") ? settle_expand(draft, node)
                                 : reshape_from(draft, node, *node.inputs.front())) &&
         draft.count("computed shapes made constant");
}

/// Makes one node of a chain of Transpose, Reshape and their like.
bool merge_moves(Draft& draft, const Node& node) {
  std::vector<const Node*> chain;
  for (const Node* each = &node; is_move(each) && chain.size() < longest_chain;
       each = each->inputs.front()->producer)
    chain.push_back(each);
  for (; chain.size() > 1; chain.pop_back()) {
    const Value& source = *chain.back()->inputs.front();
    const auto& shape = draft.facts(&source).shape;
    if (std::ranges::all_of(chain, [&](const Node* each) { return keeps_order(draft, *each); }) &&
        reshape_from(draft, node, source))
      break;
    if (const auto order = shape ? as_permutation(draft, chain, *shape) : std::nullopt) {
      set_attribute(draft.become(node, "Transpose", {std::string(source.name)}),
                    onnx::MakeAttribute("perm", *order));
      break;
    }
  }
  return chain.size() > 1 && draft.count("chains of Reshape and Transpose merged");
}

}  // namespace onnx_lsp
