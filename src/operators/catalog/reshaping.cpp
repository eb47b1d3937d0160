// Operators that keep every element, and change how they are laid out.

#include <algorithm>
#include <numeric>

#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/operators/batch.h"
#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

void identity(NodeFacts& node) { node.set(0, node.input(0)); }

/// A target size of 0 stands for the input's own size on that axis.
Dim reshaped_size(const NodeFacts& node, const Dims& target, int axis) {
  const Dim& size = target[axis];
  const Dim own = node.dim(0, axis);
  if (node.integer("allowzero") != 0 || !size.is_known() || at_most(1, size) || size == own) return size;
  const bool has_axis = !node.input(0).shape || axis < node.rank(0);
  if (size == 0 && !has_axis)
    node.fail({0, 1}, "a 0 in the target copies axis {} of {}, which has none", axis, node.mention(0));
  if (size == 0 || !has_axis) return size == 0 ? own : size;
  // A formula is 0 only where the input is empty. Then the result must be too, and nothing else can make it
  // so.
  const bool others_are_positive =
      std::ranges::all_of(target, [&](const Dim& other) { return &other == &size || at_most(1, other); });
  if (others_are_positive && node.input(0).shape && exact_div(product(node.shape(0)), size)) return size;
  return size + own * (1 - min(size, 1));
}

/// A formula for a size that may turn out to be -1 is no size.
bool may_be_negative(const Dim& size) { return size.is_formula() && !at_most(0, size); }

/// The quotient, with the factors that are the same on both sides cancelled before any is multiplied out.
Dim remaining_size(const NodeFacts& node, Dims from, Dims to) {
  for (Dim& size : to) {
    auto* same = std::ranges::find(from, size);
    if (same != from.end() && size != 0) size = *same = 1;
  }
  const Dim total = product(from);
  const Dim rest = product(to);
  if (total.integer() && rest.integer() && rest != 0 && !exact_div(total, rest)) {
    node.fail({0, 1}, "cannot reshape {} to {}: {} is not a multiple of {}", node.mention(0),
              dims_text(node.contents(1)), total.text(), rest.text());
  }
  if (node.evaluator.gathers_conditions()) node.require_unless_empty({.zeros = {floor_mod(total, rest)}});
  return floor_div(total, rest);
}

void reshape(NodeFacts& node) {
  Dims target = node.list("shape", 1).value_or(Dims());
  if (std::ranges::count(target, -1) > 1)
    node.fail({1}, "the target {} has more than one -1", dims_text(target));
  const bool has_wildcard = std::ranges::count(target, -1) == 1;
  for (Dim& size : target) {
    if (below(size, -1)) node.fail({1}, "the target {} has a size below -1", dims_text(target));
    if (may_be_negative(size)) node.assume(size, has_wildcard ? 0 : -1);
    // A size is not negative if it is one of the input's, or if the target has a -1 already.
    const bool is_own = node.input(0).shape && std::ranges::count(node.shape(0), size) > 0;
    if (may_be_negative(size) && !has_wildcard && !is_own) size = Dim();
  }
  Dims shape;
  for (int axis = 0; axis < std::ssize(target); ++axis)
    shape.push_back(target[axis] == -1 ? Dim() : reshaped_size(node, target, axis));
  node.set_shape(0, shape);

  Dims from = node.shape(0);
  Dims to = shape;
  for (size_t axis = 0; axis < std::min(from.size(), to.size()) && has_wildcard; ++axis) {
    if (target[axis] == 0 && node.integer("allowzero") == 0) from[axis] = to[axis] = 1;
  }
  const auto is_open = [](const Dim& size) { return !size.is_known(); };
  if (std::ranges::count_if(to, is_open) == 1) {
    // The one size that is not given follows from the others, unless they leave the result empty.
    const size_t open = std::ranges::find_if(to, is_open) - to.begin();
    to[open] = 1;
    if (target[open] == -1 || at_most(1, product(to))) shape[open] = remaining_size(node, from, to);
    if (target[open] == -1) check_reshaped_batch(node, target, shape);
  } else if (!has_wildcard) {
    Dim before = product(from);
    Dim after = product(to);
    if (differ(before, after)) {
      node.fail({0, 1}, "cannot reshape {} to {}: they have {} and {} elements", node.mention(0),
                dims_text(shape), printable(before.text()), printable(after.text()));
    }
    // What the two share says nothing of the inputs: batch*seq*4 against seq*4 pins the batch.
    for (const Dim& size : to) {
      const auto left = at_most(1, size) ? exact_div(before, size) : std::nullopt;
      if (left) std::tie(before, after) = std::pair(*left, exact_div(after, size).value_or(Dim()));
    }
    if (const auto pinned = exact_div(after, before.is_formula() && before.symbols().size() == 1
                                                 ? exact_div(before, before.symbols().front()).value_or(Dim())
                                                 : Dim())) {
      if (pinned->integer()) std::tie(before, after) = std::pair(before.symbols().front(), *pinned);
    }
    node.agree(before, after, 0, 1, "the number of elements");
  }
  node.set_shape(0, std::move(shape));
  keep_contents(node);
}

void flatten(NodeFacts& node) {
  node.set_shape(0, unknown_dims(2));
  const Dims& shape = node.shape(0);
  const int axis =
      node.integer("axis") == node.rank(0) ? node.rank(0) : node.axis(node.integer("axis"), node.rank(0));
  node.set_shape(0, {product(slice_dims(shape, 0, axis)), product(slice_dims(shape, axis))});
  if (axis == 0) check_flattened_batch(node);
  keep_contents(node);
}

void squeeze(NodeFacts& node) {
  const Dims& from = node.shape(0);
  const auto given = node.list("axes", 1);
  if (given && !std::ranges::all_of(*given, [](const Dim& axis) { return axis.integer().has_value(); })) {
    return node.set_shape(0, unknown_dims(node.rank(0) - std::ssize(*given)));
  }
  const std::vector<int> axes = node.axes(given.value_or(Dims()), node.rank(0));
  if (axes.empty()) check_squeezed_batch(node);
  // Runtimes take an empty list as no list, and the spec's inference takes it at its word.
  if (given && given->empty() && !std::ranges::all_of(from, [](const Dim& size) { return differ(size, 1); }))
    throw Undecided();
  Dims shape;
  for (int axis = 0; axis < node.rank(0); ++axis) {
    if (axes.empty() && from[axis] != 1 && !differ(from[axis], 1)) throw Undecided();
    if (axes.empty() ? from[axis] != 1 : std::ranges::count(axes, axis) == 0) {
      shape.push_back(from[axis]);
    } else {
      node.agree(from[axis], 1, 0, 0, fmt::format("the size of the squeezed axis {}", axis));
    }
  }
  node.set_shape(0, std::move(shape));
  keep_contents(node);
}

void unsqueeze(NodeFacts& node) {
  const Dims given = node.list("axes", 1).value_or(Dims());
  const int rank = node.rank(0) + static_cast<int>(given.size());
  node.set_shape(0, unknown_dims(rank));
  std::vector<int> axes = node.axes(given, rank);
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end())
    throw Fault(codes::axis_range, fmt::format("the axes {} name one axis twice", dims_text(given)), {},
                "axes");
  Dims shape = node.shape(0);
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  node.set_shape(0, std::move(shape));
  keep_contents(node);
}

void transpose(NodeFacts& node) {
  Integers order = node.integers("perm");
  const Dims from = order.empty() || node.input(0).shape
                        ? node.shape(0)
                        : unknown_dims(std::ssize(order), node.input(0).cause);
  Integers reversed(from.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  if (order.empty()) order = reversed;
  if (!std::ranges::is_permutation(order, reversed)) {
    throw Fault(codes::axis_range,
                fmt::format("'perm' must name each of the {} axes of {} once", from.size(), node.mention(0)),
                {}, "perm");
  }
  Dims shape;
  for (const std::int64_t axis : order) shape.push_back(from[axis]);
  node.set_shape(0, std::move(shape));
  move_contents(node, [&](const Integers& index) {
    Place place{0, index};
    for (size_t axis = 0; axis < order.size(); ++axis) place.index[order[axis]] = index[axis];
    return place;
  });
}

Dim divided(const NodeFacts& node, const Dim& size, const Dim& by) {
  if (size.integer() && by.integer() && !exact_div(size, by))
    node.fail({0}, "{} needs {} of {} to be a multiple of {}", node.op(), size.text(), node.mention(0),
              by.text());
  node.require({.zeros = {floor_mod(size, by)}});
  return floor_div(size, by);
}

void depth_to_space(NodeFacts& node) {
  const Dims x = node.shape(0, 4, 4);
  const Dim block = node.positive("blocksize");
  node.set_shape(0, {x[0], divided(node, x[1], block * block), x[2] * block, x[3] * block});
}

void space_to_depth(NodeFacts& node) {
  const Dims x = node.shape(0, 4, 4);
  const Dim block = node.positive("blocksize");
  node.set_shape(0, {x[0], x[1] * block * block, divided(node, x[2], block), divided(node, x[3], block)});
}

}  // namespace

Operators reshaping_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "Identity", .family = Movement, .traits = {Elementwise, Copying}, .shape = identity},
      {.names = "MemcpyFromHost MemcpyToHost",
       .signature = from_runtime("Copies a value between the host and a device."),
       .shape = identity},
      {.names = "Reshape",
       .family = Movement,
       .traits = {Copying, Reshaping},
       .check = require_lists_after_first,
       .shape = reshape},
      {.names = "Flatten", .family = Movement, .traits = {Copying, Reshaping}, .shape = flatten},
      {.names = "Squeeze",
       .family = Movement,
       .traits = {Copying, Reshaping},
       .check = require_lists_after_first,
       .shape = squeeze},
      {.names = "Unsqueeze",
       .family = Movement,
       .traits = {Copying, Reshaping},
       .check = [](NodeFacts& node) { require_rank(node, 1, 0, 1); },
       .shape = unsqueeze},
      {.names = "Transpose", .family = Movement, .traits = {Copying}, .shape = transpose},
      {.names = "DepthToSpace",
       .family = Movement,
       .traits = {PerSample},
       .shape = depth_to_space,
       .choices = {{"mode", "DCR CRD"}}},
      {.names = "SpaceToDepth", .family = Movement, .traits = {PerSample}, .shape = space_to_depth},
  };
}

}  // namespace onnx_lsp
