// Operators that fold a tensor along axes.

#include <algorithm>
#include <numeric>

#include "onnx_lsp/operators/catalog.h"

namespace onnx_lsp {
namespace {

/// Groups the elements that each place of the result is reduced from. Returns nothing unless the places are
/// known.
template <class List>
std::optional<std::vector<List>> groups_of(const NodeFacts& node, const List& elements,
                                           const std::optional<Dims>& axes) {
  const auto sizes = small_sizes(node.input(0).shape);
  const bool is_all = !axes || axes->empty();
  if (!sizes || elements.empty() || (is_all && node.integer("noop_with_empty_axes") == 1))
    return std::nullopt;
  Integers kept = is_all ? Integers(sizes->size(), 1) : *sizes;
  for (const int axis : node.axes(axes.value_or(Dims()), node.rank(0))) kept[axis] = 1;
  std::vector<List> groups(std::accumulate(kept.begin(), kept.end(), INT64_C(1), std::multiplies{}));
  for_each_index(*sizes, [&](const Integers& index) {
    groups[flat_position(index, kept)].push_back(elements[flat_position(index, *sizes)]);
  });
  return groups;
}

template <class List>
auto extreme_in_group(std::string_view op, const List& group) {
  return std::accumulate(group.begin() + 1, group.end(), group.front(), [&](const auto& a, const auto& b) {
    return op == "ReduceMax" ? max(a, b) : min(a, b);
  });
}

Dim reduced(std::string_view op, const Dims& group) {
  if (op == "ReduceMax" || op == "ReduceMin") return extreme_in_group(op, group);
  if (op == "ReduceProd") return product(group);
  return op == "ReduceSum" ? std::accumulate(group.begin(), group.end(), Dim(0)) : Dim();
}

/// A runtime adds and multiplies floats in an order of its own, which matters unless no step rounds.
Real reduced(std::string_view op, const Reals& group) {
  if (op == "ReduceMax" || op == "ReduceMin") return extreme_in_group(op, group);
  Dims wholes;
  for (const Real& each : group) wholes.push_back(at_most(0, each.whole()) ? each.whole() : Dim());
  const Dim result = reduced(op, wholes);
  return below(largest_exact_float, result) ? Real() : Real::of(result);
}

template <class List>
void reduce_contents(NodeFacts& node, const List& elements, const std::optional<Dims>& axes) {
  const auto groups = groups_of(node, elements, axes);
  if (!groups) return;
  List results;
  for (const List& group : *groups) results.push_back(reduced(node.op(), group));
  if (std::ranges::any_of(results, &List::value_type::is_known)) set_results(node, std::move(results));
}

void reduction(NodeFacts& node) {
  const auto axes = node.input(1).shape || !node.has(1) ? node.list("axes", 1) : std::nullopt;
  if (node.has(1) && !axes) throw Undecided();
  node.set_shape(0, reduced_shape(node, axes));
  if (const auto& contents = node.input(0).contents) reduce_contents(node, *contents, axes);
  if (const auto& reals = node.input(0).reals) reduce_contents(node, *reals, axes);
}

void arg_extreme(NodeFacts& node) {
  node.set_shape(0, reduced_shape(node, Dims{node.axis(node.integer("axis"), node.rank(0))}));
}

void cumulative(NodeFacts& node) {
  same_shape(node);
  if (const auto axis = node.scalar(1).integer()) std::ignore = node.axis(*axis, node.rank(0));
  if (!node.input(0).contents || node.rank(0) != 1 || node.op() != "CumSum" ||
      node.integer("exclusive") != 0 || node.integer("reverse") != 0)
    return;
  Dims sums = node.contents(0);
  std::partial_sum(sums.begin(), sums.end(), sums.begin());
  set_results(node, std::move(sums));
}

}  // namespace

Dims reduced_shape(const NodeFacts& node, const std::optional<Dims>& given) {
  // ONNX Runtime and libonnx take `keepdims` to be set only where it is 1. They differ on the other flag.
  const bool keeps = node.integer("keepdims", 1) == 1;
  const bool is_all = !given || given->empty();
  const std::int64_t is_noop = is_all ? node.integer("noop_with_empty_axes") : 0;
  if (is_noop != 0 && is_noop != 1) throw Undecided();
  if (is_noop == 1) return node.shape(0);
  if (is_all) return Dims(keeps ? node.rank(0) : 0, 1);
  if (!std::ranges::all_of(*given, [](const Dim& axis) { return axis.integer().has_value(); })) {
    return unknown_dims(node.rank(0) - (keeps ? 0 : std::ssize(*given)));
  }
  const std::vector<int> axes = node.axes(*given, node.rank(0));
  Dims shape;
  for (int axis = 0; axis < node.rank(0); ++axis) {
    const bool is_reduced = std::ranges::count(axes, axis) > 0;
    if (keeps || !is_reduced) shape.push_back(is_reduced ? 1 : node.dim(0, axis));
  }
  return shape;
}

Operators reductions_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "ReduceL1 ReduceMax ReduceMean ReduceMin ReduceSum",
       .family = Reduction,
       .traits = {Reducing},
       .check = require_lists_after_first,
       .shape = reduction},
      {.names = "ReduceL2 ReduceLogSum ReduceLogSumExp ReduceProd ReduceSumSquare",
       .family = Reduction,
       .traits = {Reducing, Accumulating},
       .check = require_lists_after_first,
       .shape = reduction},
      {.names = "ArgMax ArgMin", .family = Reduction, .traits = {Reducing, Magnifying}, .shape = arg_extreme},
      {.names = "CumSum", .family = Reduction, .traits = {Accumulating}, .shape = cumulative},
      {.names = "CumProd", .traits = {Accumulating}, .shape = cumulative},
  };
}

}  // namespace onnx_lsp
