// Follows free sizes through the operators that cut an axis or lengthen it.

#include "onnx_lsp/editing/node_writer.h"
#include "onnx_lsp/rewrite/sizes/side_rules.h"

namespace onnx_lsp {
namespace {

/// Converters write a bound of this size or more for "all the way".
constexpr std::int64_t endless = INT32_MAX - 1;

/// Whether a number of elements is surely no share of an axis, such as a half or a quarter of it.
bool is_margin(std::int64_t count, std::int64_t size) {
  return count <= 1 || count < size / count || (count < size - count && size % count != 0);
}

std::string doubt_about(std::int64_t bound, std::int64_t size) {
  return fmt::format("nothing says whether its {} of {} elements are a fixed number or follow the new size",
                     bound, size);
}

}  // namespace

std::optional<Dim> SideRules::seam(const Dim& size, std::int64_t position) const {
  const auto seams = seams_.find(size);
  if (seams == seams_.end()) return std::nullopt;
  std::optional<Dim> found;
  for (const Dim& each : seams->second) {
    if (traced(each) != position) continue;
    if (found && found != each) return std::nullopt;
    found = each;
  }
  return found;
}

void SideRules::concat(const Node& node) {
  const Dims to = shape(result_of(node));
  const size_t axis = from_start(integer_of(node, "axis"), to.size());
  if (axis >= to.size() || !is_free(to[axis])) return;
  Dim end = 0;
  for (const Value* input : node.inputs) {
    const Dims part = shape(input);
    end = end + (axis < part.size() ? part[axis] : Dim());
    if (end.is_known() && std::ranges::count(seams_[to[axis]], end) == 0) seams_[to[axis]].push_back(end);
  }
}

Dim SideRules::inner_bound(const Node& node, const Dim& size, std::int64_t bound) {
  const std::int64_t whole = traced(size).integer().value_or(0);
  if (const auto place = seam(size, bound)) return *place;
  if (is_margin(bound, whole) || keeps(node, doubt_about(bound, whole))) return bound;
  return floor_div(size * bound, whole);
}

void SideRules::slice(const Node& node) {
  const auto cuttings = cuttings_of(draft_, node);
  if (!cuttings) return;
  const Dims from = shape(node.inputs.front());
  const auto is_combined = [&](const Use& use) {
    return (has_trait(use.node, Trait::Elementwise) || is_op(use.node, "Concat")) &&
           std::ranges::count_if(use.node->inputs, [](const Value* each) {
             return each != nullptr && !each->is_constant();
           }) > 1;
  };
  Dims starts;
  Dims ends;
  Integers axes;
  Integers steps;
  for (const Cutting& cut : *cuttings) {
    const Dim& size = from[cut.axis];
    const std::int64_t whole = is_free(size) ? traced(size).integer().value_or(0) : 0;
    const auto mended = [&](std::int64_t bound, bool is_end) -> Dim {
      if (whole == 0 || bound == 0 || bound > whole || bound <= -endless) return bound;
      if (bound < 0 && cut.step < 0) return bound == -whole - 1 ? INT64_MIN : bound;
      if (bound < 0) {
        const Dim count = seam(size, whole + bound) ? size - *seam(size, whole + bound)
                          : bound == -whole         ? size
                          : bound < -whole          ? Dim(-bound)
                                                    : inner_bound(node, size, -bound);
        return count.integer() ? -count : size - count;
      }
      if (cut.step < 0 && !is_end && bound >= whole - 1) return -1;
      // A strided end is often written as just past the last element that is taken.
      if (is_end && cut.step > 0 && cut.start >= 0 && cut.start < cut.step && whole - bound < cut.step)
        return INT64_MAX;
      if (bound == whole) return is_end ? Dim(INT64_MAX) : size;
      // A crop that is centred, or that meets another tensor, keeps its distance from the end.
      const std::int64_t rest = whole - bound;
      const bool is_crop = is_end && !seam(size, bound) && rest < bound && is_margin(rest, whole) &&
                           (cut.start == rest || std::ranges::any_of(result_of(node)->uses, is_combined));
      return is_crop ? -rest : inner_bound(node, size, bound);
    };
    starts.push_back(mended(cut.start, false));
    ends.push_back(mended(cut.end, true));
    axes.push_back(cut.axis);
    steps.push_back(cut.step);
  }
  if (std::ranges::equal(starts, *cuttings, {}, {}, [](const Cutting& each) { return Dim(each.start); }) &&
      std::ranges::equal(ends, *cuttings, {}, {}, [](const Cutting& each) { return Dim(each.end); }))
    return;
  NodeWriter writer(draft_, node);
  const std::string& x = node.proto->input(0);
  if (draft_.opset() >= 10) {
    draft_.become(node, "Slice",
                  {x, write(node, starts), write(node, ends), writer.integers(axes), writer.integers(steps)});
  } else if (as_integers(starts) && as_integers(ends)) {
    writer.finish({writer.slice(x, *as_integers(starts), *as_integers(ends), axes)});
  } else {
    is_baked(node, "bounds");
  }
}

void SideRules::split(const Node& node) {
  const Dims from = shape(input_of(node, 0));
  const size_t axis = from_start(integer_of(node, "axis"), from.size());
  const Integers parts = list_of(draft_, node, "split", 1).value_or(Integers());
  if (axis >= from.size() || !is_free(from[axis]) || !traced(from[axis]).integer()) return;
  const Dim& size = from[axis];
  const std::int64_t whole = *traced(size).integer();
  const std::int64_t count = std::ssize(node.outputs);
  if (parts.empty() && input_of(node, 1) != nullptr) return;
  Integers positions{0};
  for (std::int64_t at = 0; at + 1 < count; ++at)
    positions.push_back(positions.back() + (parts.empty() ? (whole + count - 1) / count : parts.at(at)));
  const bool is_at_seams = std::ranges::all_of(
      positions | std::views::drop(1), [&](std::int64_t each) { return seam(size, each).has_value(); });
  if (parts.empty() && (!is_at_seams || draft_.opset() < 10)) return;
  const bool is_even =
      !parts.empty() && parts.front() > 1 && std::ranges::count(parts, parts.front()) == count;
  Dims bounds;
  for (const std::int64_t each : positions) {
    const std::int64_t rest = whole - each;
    bounds.push_back(each == 0                               ? Dim(0)
                     : is_at_seams                           ? *seam(size, each)
                     : is_even                               ? floor_div(size, count) * std::ssize(bounds)
                     : rest < each && is_margin(rest, whole) ? size - rest
                                                             : inner_bound(node, size, each));
  }
  bounds.push_back(size);
  Dims sizes;
  for (std::int64_t at = 0; at < count; ++at) sizes.push_back(bounds[at + 1] - bounds[at]);
  NodeWriter writer(draft_, node);
  const std::string& x = node.proto->input(0);
  const auto along = static_cast<std::int64_t>(axis);
  if ((is_even && !is_at_seams) || draft_.opset() >= 13) {
    const bool has_sizes = !is_even || is_at_seams || draft_.opset() >= 18;
    if (is_even && !is_at_seams) sizes.back() = sizes.front();
    set_attribute(draft_.become(node, "Split", has_sizes ? Names{x, write(node, sizes)} : Names{x}),
                  onnx::MakeAttribute("axis", along));
    return;
  }
  Names results;
  for (std::int64_t at = 0; at < count; ++at) {
    // A bound that keeps its distance from the end is a number too.
    const auto bound = [&](std::int64_t which) {
      const Dim back = bounds[which] - size;
      return which == count ? Dim(INT64_MAX) : below(back, 0) && back.integer() ? back : bounds[which];
    };
    const auto fixed = as_integers({bound(at), bound(at + 1)});
    if (!fixed && draft_.opset() < 10) is_baked(node, "sizes");
    results.push_back(fixed ? writer.slice(x, {fixed->front()}, {fixed->back()}, {along})
                            : writer("Slice", {x, write(node, {bound(at)}), write(node, {bound(at + 1)}),
                                               writer.integers({along})}));
  }
  writer.finish(results);
}

/// A long pad at the end alone may fill an input up to a fixed length.
void SideRules::pad(const Node& node) {
  const Dims from = shape(input_of(node, 0));
  const Integers pads = list_of(draft_, node, "pads", 1).value_or(Integers());
  const Integers axes = list_of(draft_, node, "axes", 3).value_or(Integers());
  const size_t count = pads.size() / 2;
  Dims mended(pads.begin(), pads.end());
  for (size_t at = 0; at < count && count == (axes.empty() ? from.size() : axes.size()); ++at) {
    const size_t axis = axes.empty() ? at : from_start(axes[at], from.size());
    const auto whole =
        axis < from.size() && is_free(from[axis]) ? traced(from[axis]).integer() : std::nullopt;
    const std::int64_t added = pads[at + count];
    if (whole && pads[at] == 0 && added > 1 && added > *whole / 2 &&
        keeps(node, fmt::format("nothing says whether it adds {} elements, or fills the axis up to {}", added,
                                (Dim(added) + *whole).text())))
      mended[at + count] = Dim(added) + *whole - from[axis];
  }
  if (as_integers(mended)) return;
  if (draft_.opset() < 11) is_baked(node, "pads");
  draft_.change(node).set_input(1, write(node, mended));
}

/// Fixed indices into a free axis are a table for the old size, unless they stay near its start or its end.
void SideRules::index(const Node& node) {
  const Value* indices = input_of(node, 1);
  const Dims from = shape(input_of(node, 0));
  if (!has_free_size(input_of(node, 0)) || indices == nullptr || following_.contains(indices)) return;
  if (is_op(&node, "GatherND GridSample ScatterND")) {
    const Dims given = shape(indices);
    const auto depth =
        is_op(&node, "GridSample") || given.empty() ? std::ssize(from) : given.back().integer();
    const auto is_indexed = [&](const Dim& each) { return is_free(each); };
    if (indices->is_constant() && depth &&
        std::ranges::any_of(from | std::views::take(*depth + integer_of(node, "batch_dims")), is_indexed))
      is_baked(node, is_op(&node, "GridSample") ? "grid" : "indices");
    return;
  }
  const size_t axis = from_start(integer_of(node, "axis"), from.size());
  const auto whole = axis < from.size() && is_free(from[axis]) ? traced(from[axis]).integer() : std::nullopt;
  auto numbers = draft_.integers(indices);
  if (is_op(&node, "GatherElements ScatterElements")) {
    if (indices->is_constant()) is_baked(node, "indices");
  } else if (!whole || (!numbers && !indices->is_constant())) {
    return;
  } else if (is_op(&node, "TopK")) {
    if (numbers == Integers{*whole}) draft_.change(node).set_input(1, write(node, {from[axis]}));
  } else if (numbers == Integers{*whole - 1} && *whole > 2 && shape(indices).size() <= 1) {
    draft_.change(node).set_input(1, draft_.add_integers({-1}, shape(indices).empty()));
  } else if (!numbers || std::ranges::any_of(*numbers, [&](auto each) { return !is_margin(each, *whole); })) {
    keeps(node, "nothing says whether its indices are fixed numbers or follow the new size");
  }
}

}  // namespace onnx_lsp
