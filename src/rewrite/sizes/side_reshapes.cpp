// Follows free sizes through the operators that keep the order of the elements. An axis that is merged from
// several remembers them, so that a later Reshape can take it apart again.

#include <deque>

#include "onnx_lsp/rewrite/sizes/side_rules.h"

namespace onnx_lsp {

std::optional<Dims> SideRules::factors_of(const Value& value, const Dim& size) const {
  const auto found = merges_.find(size);
  if (found == merges_.end()) return Dims{size};
  const std::vector<Merge>& merges = found->second;
  if (std::ranges::count(merges, merges.front().factors, &Merge::factors) == std::ssize(merges))
    return merges.front().factors;
  // The model merges these sizes in several orders, so the axis is followed back to its own.
  for (const Value* each = &value; each != nullptr && each->producer != nullptr;) {
    if (const auto own = std::ranges::find(merges, each->name, &Merge::value); own != merges.end())
      return own->factors;
    const Values& inputs = each->producer->inputs;
    const auto* source = std::ranges::find_if(
        inputs, [&](const Value* input) { return std::ranges::count(shape(input), size) > 0; });
    each = source != inputs.end() ? *source : nullptr;
  }
  return std::nullopt;
}

std::optional<std::pair<Dim, Dim>> SideRules::split_size(const Dim& size, const Dim& outer,
                                                         std::span<const Dim> target) {
  const Dim inner = floor_div(traced(size), outer);
  const auto next = std::ranges::find_if(target.subspan(1), [](const Dim& each) { return each != 1; });
  if (target.front() != -1 && next != target.end() && *next == -1)
    return std::pair(outer, floor_div(size, outer));
  // A window or a block keeps its size, and their number grows. A few long parts may as well be halves.
  constexpr std::int64_t usual_window = 4;
  if (target.front() != -1 && !at_most(inner, max(outer, usual_window)) && !windows_.contains(inner))
    return std::nullopt;
  windows_.insert(inner);
  divided_[{floor_div(size, inner), inner}] = size;
  return std::pair(floor_div(size, inner), inner);
}

std::optional<std::vector<Dims>> SideRules::align(const Node& node, const Dims& target) {
  const Value& input = *node.inputs.front();
  std::deque<Dim> left;
  for (const Dim& size : shape(&input)) {
    const auto factors = factors_of(input, size);
    if (!factors) return std::nullopt;
    std::ranges::copy_if(*factors, std::back_inserter(left), [](const Dim& each) { return each != 1; });
  }
  const Dims to = shape(result_of(node));
  std::vector<Dims> axes(to.size());
  const auto take = [&] {
    const Dim next = left.front();
    left.pop_front();
    return next;
  };
  const auto is_next_one = [&] { return !left.empty() && traced(left.front()) == 1; };
  bool starts_within_free_size = false;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool must_stay_fixed = std::exchange(starts_within_free_size, false);
    Dim needed = traced(to[axis]);
    if (needed == 1 && is_next_one()) axes[axis].push_back(take());
    starts_within_free_size = must_stay_fixed && needed == 1;
    while (needed != 1) {
      if (left.empty()) return std::nullopt;
      const Dim next = take();
      if (must_stay_fixed && !axes[axis].empty() && is_free(next)) return std::nullopt;
      if (const auto rest = exact_div(needed, traced(next))) {
        axes[axis].push_back(next);
        needed = *rest;
      } else if (const auto inner = exact_div(traced(next), needed)) {
        const auto parts = is_free(next) ? split_size(next, needed, std::span(target).subspan(axis))
                                         : std::pair(needed, *inner);
        if (!parts) return std::nullopt;
        axes[axis].push_back(parts->first);
        left.push_front(parts->second);
        starts_within_free_size = is_free(parts->first);
        needed = 1;
      } else if (!is_free(next) && !left.empty() && !is_free(left.front())) {
        left.front() = next * left.front();
      } else {
        return std::nullopt;
      }
    }
    while (is_next_one() && (axis + 1 == to.size() || traced(to[axis + 1]) != 1))
      axes[axis].push_back(take());
  }
  return left.empty() ? std::optional(axes) : std::nullopt;
}

void SideRules::reshape(const Node& node) {
  const Dims from = shape(input_of(node, 0));
  const auto& listed = draft_.facts(input_of(node, 1)).contents;
  const Dims made = shape(result_of(node));
  if (!has_free_size(input_of(node, 0)) || !listed || listed->size() != made.size() ||
      !product(from).is_known())
    return;
  const Dims target = *listed;
  const auto axes = align(node, target);
  // A model that measures a size for its target has baked nothing in.
  const bool is_measured = std::ranges::any_of(target, [&](const Dim& each) { return is_free(each); });
  if (!axes && (is_measured || std::ranges::count(target, -1) > 0)) return;
  // A side that is as long as a window may be one window, or the start of several.
  const auto is_whole_window = [&](size_t axis) {
    return made.size() >= from.size() + 2 && axis > 1 && made[axis - 1] == 1 && (*axes)[axis - 1].empty() &&
           windows_.contains(made[axis]) && is_free(product((*axes)[axis])) &&
           std::ranges::count(from, product((*axes)[axis])) > 0;
  };
  if (!axes ||
      (!is_measured && std::ranges::any_of(std::views::iota(size_t{0}, made.size()), is_whole_window))) {
    Dims sizes = made;
    for (Dim& size : sizes) size = traced(size).integer() ? traced(size) : Dim();
    throw Refusal(node,
                  fmt::format("its target {} does not say which axes follow the new size", dims_text(sizes)));
  }
  Dims wanted;
  bool is_restored = false;
  for (Dims factors : *axes) {
    // Windows that are put together again have the size that they were divided from.
    for (size_t at = 0; at + 1 < factors.size() && !is_measured; ++at) {
      const auto whole = divided_.find({factors[at], factors[at + 1]});
      if (whole == divided_.end()) continue;
      factors[at] = whole->second;
      factors.erase(factors.begin() + at + 1);
      is_restored = true;
    }
    wanted.push_back(product(factors));
    if (factors.size() > 1 && is_free(wanted.back()))
      merges_[wanted.back()].push_back({node.proto->output(0), std::move(factors)});
  }
  if (is_measured || wanted == made) return;
  const auto fixed = is_restored ? std::nullopt : reshape_target(from, wanted);
  const std::string sizes = fixed ? draft_.add_integers(*fixed) : write(node, wanted);
  NodeProto& mended = draft_.become(node, "Reshape", {node.proto->input(0), sizes});
  if (!fixed && draft_.opset() >= 14 &&
      !std::ranges::all_of(wanted, [](const Dim& each) { return at_most(1, each); }))
    set_attribute(mended, onnx::MakeAttribute("allowzero", std::int64_t{1}));
}

void SideRules::flatten(const Node& node) {
  const Value& input = *node.inputs.front();
  const Dims from = shape(&input);
  std::array<Dims, 2> halves;
  for (std::int64_t axis = 0; axis < std::ssize(from); ++axis) {
    const auto factors = factors_of(input, from[axis]);
    if (!factors) return;
    std::ranges::copy_if(
        *factors,
        std::back_inserter(halves[axis < from_start(integer_of(node, "axis"), from.size()) ? 0 : 1]),
        [](const Dim& each) { return each != 1; });
  }
  for (const Dims& half : halves) {
    if (half.size() > 1 && is_free(product(half)))
      merges_[product(half)].push_back({node.proto->output(0), half});
  }
}

/// A Squeeze without axes would drop a free axis too, wherever that happens to be 1.
void SideRules::squeeze(const Node& node) {
  const Dims from = shape(input_of(node, 0));
  if (!has_free_size(input_of(node, 0)) || list_of(draft_, node, "axes", 1) != Integers() ||
      !std::ranges::all_of(from, [&](const Dim& each) { return traced(each).integer().has_value(); }))
    return;
  Integers axes;
  for (std::int64_t axis = 0; axis < std::ssize(from); ++axis) {
    if (traced(from[axis]) == 1) axes.push_back(axis);
  }
  NodeProto& mended = draft_.become(node, axes.empty() ? "Identity" : "Squeeze", {node.proto->input(0)});
  if (!axes.empty()) set_list(draft_, mended, "axes", axes);
}

}  // namespace onnx_lsp
