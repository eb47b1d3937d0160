// Operators that join, cut, repeat or pad tensors.

#include <algorithm>
#include <numeric>

#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// The axes that a list names, or with no list the first `count`.
std::vector<int> axes_or_first(const NodeFacts& node, const std::optional<Dims>& given, size_t count) {
  Dims first(count);
  std::iota(first.begin(), first.end(), 0);
  return node.axes(given.value_or(first), node.rank(0));
}

void require_length(const NodeFacts& node, const Dims& list, size_t length, std::string_view name) {
  if (list.size() != length)
    node.fail({0}, "'{}' has {}, and needs {} for {}", name, count_of(list.size(), "element"), length,
              node.mention(0));
}

void concat(NodeFacts& node) {
  std::vector<int> inputs(node.input_count());
  std::iota(inputs.begin(), inputs.end(), 0);
  const Dims shape = concat_shape(node, inputs);
  node.set_shape(0, shape);
  // libonnx would fill in a size of the first input, which the runtime ignores if that input is empty.
  if (node.evaluator.gathers_conditions() && !std::ranges::all_of(shape, &Dim::is_known)) throw Undecided();
  const int axis = node.axis(node.integer("axis", 1), static_cast<int>(shape.size()));
  move_contents(node, [&](const Integers& index) {
    Place place{0, index};
    for (; place.input + 1 < node.input_count() && !below(place.index[axis], node.dim(place.input, axis));
         ++place.input) {
      place.index[axis] -= node.dim(place.input, axis).integer().value_or(0);
    }
    return place;
  });
}

Dims split_sizes(const NodeFacts& node, const Dim& size) {
  const int count = node.output_count();
  if (node.has(1) && node.attribute("num_outputs") != nullptr)
    node.reject("num_outputs", "Split takes 'split' or 'num_outputs', not both");
  if (const auto given = node.list("split", 1); given && !given->empty()) {
    if (std::ssize(*given) != count)
      node.fail({1}, "'split' has {}, and the node has {}", count_of(given->size(), "size"),
                count_of(count, "output"));
    const Dim total = std::accumulate(given->begin(), given->end(), Dim(0));
    if (differ(total, size))
      node.fail({0, 1}, "the sizes {} do not add up to {}, the size of that axis of {}", dims_text(*given),
                printable(size.text()), node.mention(0));
    node.agree(size, total, 0, 1, "the size to split");
    return *given;
  }
  if (node.version() < 18) {
    if (size.integer() && !exact_div(size, count))
      node.fail({0}, "cannot split the size {} of {} into {} equal parts", size.text(), node.mention(0),
                count);
    node.require({.zeros = {floor_mod(size, count)}});
    return Dims(count, floor_div(size, count));
  }
  if (node.attribute("num_outputs") == nullptr && !node.has(1))
    throw Fault(codes::missing_attribute,
                "Split needs the input 'split' or the attribute 'num_outputs' since opset 18");
  if (node.integer("num_outputs", count) != count)
    node.reject("num_outputs", "'num_outputs' is {}, and the node has {}", node.integer("num_outputs"),
                count_of(count, "output"));
  Dims sizes(count, ceil_div(size, count));
  sizes.back() = size - sizes.back() * (count - 1);
  node.require({.slack = sizes.back() - 1});
  return sizes;
}

void split(NodeFacts& node) {
  Dims shape = node.shape(0);
  const int axis = node.axis(node.integer("axis"), node.rank(0));
  shape[axis] = {};
  for (int output = 0; output < node.output_count(); ++output) node.set_shape(output, shape);
  const Dims sizes = split_sizes(node, node.dim(0, axis));
  std::int64_t start = 0;
  for (int output = 0; output < node.output_count(); ++output) {
    shape[axis] = sizes[output];
    node.set_shape(output, shape);
    if (node.rank(0) != 1 || !small_sizes(sizes)) continue;
    const std::int64_t end = start + sizes[output].integer().value_or(0);
    if (const auto& contents = node.input(0).contents)
      node.set_contents(output, slice_dims(*contents, start, end));
    if (const auto& reals = node.input(0).reals; reals && end <= std::ssize(*reals))
      node.set_reals(output, Reals(reals->begin() + start, reals->begin() + end));
    start = end;
  }
}

/// A bound of a slice as an index from `low` to `high`, counted from the end if it is negative.
Dim slice_bound(const Dim& bound, const Dim& size, const Dim& low, const Dim& high) {
  // No axis is this long: converters write the ends of 32 and of 64 bits alike for "all the way".
  constexpr std::int64_t endless = INT32_MAX - 1;
  if (at_most(endless, bound)) return high;
  if (at_most(bound, -endless)) return min(low, high);
  if (at_most(0, bound)) return bound == 0 && high == size ? bound : min(bound, high);
  // A formula that is 0 at some sizes and negative at others is counted from the end only at those.
  const Dim index = below(bound, 0) ? bound + size : bound + size * max(min(-bound, 1), 0);
  return min(max(index, low), high);
}

struct Stride {
  Dim start;
  Dim length;
  Dim step;
};

Stride slice_axis(const Dim& size, const Dim& start, const Dim& end, const Dim& step) {
  if (!at_most(1, step) && !at_most(step, -1)) return {{}, Dim::unknown(step.cause()), step};
  const bool is_forward = at_most(1, step);
  const Dim first = is_forward ? slice_bound(start, size, 0, size) : slice_bound(start, size, 0, size - 1);
  const Dim last = is_forward ? slice_bound(end, size, 0, size) : slice_bound(end, size, -1, size - 1);
  const Dim span = is_forward ? last - first : first - last;
  const Dim stride = is_forward ? step : step == INT64_MIN ? INT64_MAX : -step;
  const Dim reach = span == size ? span : max(span, 0);
  return {first, at_most(INT32_MAX, stride) ? min(reach, 1) : ceil_div(reach, stride), step};
}

void slice(NodeFacts& node) {
  Dims shape = node.shape(0);
  node.set_shape(0, unknown_dims(node.rank(0)));
  const Dims starts = node.list("starts", 1).value_or(Dims());
  const Dims ends = node.list("ends", 2).value_or(Dims());
  const Dims steps = node.list("steps", 4).value_or(Dims(starts.size(), 1));
  const std::vector<int> axes = axes_or_first(node, node.list("axes", 3), starts.size());
  if (ends.size() != starts.size() || steps.size() != starts.size() || axes.size() != starts.size()) {
    node.fail({1, 2}, "the starts, ends, axes and steps of Slice must be equally long");
  }
  if (std::ranges::count(steps, 0) > 0) node.fail({4}, "a step of Slice cannot be 0");
  std::vector<Stride> strides(shape.size(), {0, {}, 1});
  for (size_t at = 0; at < axes.size(); ++at) {
    strides[axes[at]] = slice_axis(node.dim(0, axes[at]), starts[at], ends[at], steps[at]);
    shape[axes[at]] = strides[axes[at]].length;
    // ONNX Runtime takes the largest integer as "all the way" backwards too, and the spec does not.
    if (at_most(steps[at], -1) && at_most(INT32_MAX, ends[at])) throw Undecided();
  }
  node.set_shape(0, std::move(shape));
  move_contents(node, [&](const Integers& index) {
    Place place{0, index};
    for (size_t axis = 0; axis < index.size(); ++axis) {
      const auto source = (strides[axis].start + strides[axis].step * index[axis]).integer();
      if (!source) return Place{-1};
      place.index[axis] = *source;
    }
    return place;
  });
}

void expand(NodeFacts& node) {
  node.set_shape(0, node.broadcast(node.shape(0), shape_from(node, 1)));
  move_contents(node, [](const Integers& index) { return Place{0, index}; });
}

void tile(NodeFacts& node) {
  node.set_shape(0, unknown_dims(node.input(0).shape ? node.rank(0) : std::ssize(node.contents(1))));
  if (node.version() < 6) return;
  Dims shape = shape_from(node, 1);
  require_length(node, shape, node.rank(0), "repeats");
  std::ranges::transform(shape, node.shape(0), shape.begin(), std::multiplies{});
  node.set_shape(0, std::move(shape));
  move_contents(node, [&](const Integers& index) {
    Place place{0, index};
    for (int axis = 0; axis < node.rank(0); ++axis)
      place.index[axis] = floor_mod(index[axis], node.dim(0, axis)).integer().value_or(0);
    return place;
  });
}

void pad(NodeFacts& node) {
  Dims shape = node.shape(0);
  node.set_shape(0, unknown_dims(node.rank(0)));
  const std::vector<int> axes = axes_or_first(node, node.list("axes", 3), shape.size());
  const Dims pads = node.list(node.version() < 2 ? "paddings" : "pads", 1).value_or(Dims());
  require_length(node, pads, 2 * axes.size(), "pads");
  for (size_t at = 0; at < axes.size(); ++at) {
    Dim& size = shape[axes[at]];
    const Dim& before = pads[at];
    const Dim& after = pads[at + axes.size()];
    if (node.text("mode") == "reflect" && at_most(0, before) && at_most(0, after))
      node.require_unless_empty({.slack = size - 1 - max(before, after)});
    size = size + before + after;
  }
  node.set_shape(0, shape);
  if (node.input(0).contents && shape.size() == 1 && axes.size() == 1 && node.text("mode") == "constant" &&
      small_sizes(pads)) {
    const Dim fill = node.has(2) ? node.scalar(2) : 0;
    node.set_contents(0, Dims(pads[0].integer().value_or(0), fill) + node.contents(0) +
                             Dims(pads[1].integer().value_or(0), fill));
  }
}

void center_crop_pad(NodeFacts& node) {
  Dims shape = node.shape(0);
  const std::vector<int> axes = axes_or_first(node, node.list("axes", 2), shape.size());
  const Dims sizes = node.input(1).shape ? shape_from(node, 1) : Dims(axes.size());
  require_length(node, sizes, axes.size(), "shape");
  for (size_t at = 0; at < axes.size(); ++at) shape[axes[at]] = sizes[at];
  node.set_shape(0, std::move(shape));
}

Dim scaled_size(const Dim& size, const Real& scale) {
  // The product is in single precision, as it is in runtimes.
  return (Real::of(size) * scale).rounded(TensorProto::FLOAT).floor();
}

/// Each axis is scaled by the ratio of the one that limits the others, and rounded to the nearest.
void keep_aspect_ratio(const NodeFacts& node, const std::vector<int>& axes, Dims& sizes) {
  const bool takes_least = node.text("keep_aspect_ratio_policy") == "not_larger";
  const Dims wanted = sizes;
  for (size_t at = 0; at < axes.size(); ++at) {
    for (size_t by = 0; by < axes.size(); ++by) {
      const Dim from = node.dim(0, axes[by]);
      const Dim twice = 2 * wanted[by] * node.dim(0, axes[at]);
      // On an exact half, a float may round either way.
      const Dim up = floor_div(twice + from, 2 * from);
      const Dim size = up.integer() && from.integer() &&
                               (up == floor_div(twice + from - 1, 2 * from) || exact_div(1 << 20, from))
                           ? up
                       : at == by ? wanted[at]
                                  : Dim();
      sizes[at] = by == 0 ? size : takes_least ? min(sizes[at], size) : max(sizes[at], size);
    }
  }
}

void resize(NodeFacts& node) {
  Dims shape = node.shape(0);
  const std::vector<int> axes = axes_or_first(node, node.list("axes", 4), shape.size());
  for (const int axis : axes) shape[axis] = {};
  node.set_shape(0, shape);
  const int scales_at = node.op() == "Upsample" || node.version() < 11 ? 1 : 2;
  Dims sizes;
  if (node.has(3) && node.dim(3, 0) != 0) {
    sizes = shape_from(node, 3);
    require_length(node, sizes, axes.size(), "sizes");
    if (node.text("keep_aspect_ratio_policy").starts_with("not_")) keep_aspect_ratio(node, axes, sizes);
  } else {
    const auto* attribute = node.attribute("scales");
    const Reals scales = attribute != nullptr ? Reals(attribute->floats().begin(), attribute->floats().end())
                                              : node.reals(scales_at);
    require_length(node, Dims(scales.size()), axes.size(), "scales");
    if (std::ranges::any_of(scales, [](const Real& scale) { return scale.number().value_or(1) <= 0; }))
      node.fail({scales_at}, "each scale of {} must be above 0", node.op());
    // The spec scales the region of interest, and runtimes the whole input.
    if (node.text("coordinate_transformation_mode") == "tf_crop_and_resize") throw Undecided();
    for (size_t at = 0; at < axes.size(); ++at)
      sizes.push_back(scaled_size(node.dim(0, axes[at]), scales[at]));
  }
  for (size_t at = 0; at < axes.size(); ++at) shape[axes[at]] = sizes[at];
  node.set_shape(0, std::move(shape));
}

void check_tensor_scatter(NodeFacts& node) {
  enum : std::uint8_t { Cache, Update, Starts };
  if (!node.input(Cache).shape) return;
  const int axis = node.axis(node.integer("axis"), node.rank(Cache));
  const Dim room = node.dim(Cache, axis) - node.dim(Update, axis);
  if (below(room, 0))
    node.fail({Cache, Update}, "{} is longer than the cache {}", node.mention(Update), node.mention(Cache));
  if (node.text("mode") == "linear") require_elements(node, Starts, 0, room);
}

void check_reverse_sequence(NodeFacts& node) {
  require_attribute(node, "time_axis", 0, 1);
  require_attribute(node, "batch_axis", 0, 1);
  const int time = static_cast<int>(node.integer("time_axis"));
  if (time == node.integer("batch_axis"))
    node.reject("time_axis", "'time_axis' and 'batch_axis' must differ");
  require_shape(node, 1, {node.dim(0, 1 - time)});
  require_elements(node, 1, 0, node.dim(0, time));
}

}  // namespace

Dims concat_shape(const NodeFacts& node, const std::vector<int>& inputs) {
  const auto ranked =
      std::ranges::find_if(inputs, [&](int input) { return node.input(input).shape.has_value(); });
  if (ranked == inputs.end()) throw Unknowable();
  const int rank = node.rank(*ranked);
  const int axis = node.axis(node.integer("axis", 1), rank);
  Dims shape = node.shape(*ranked);
  shape[axis] = 0;
  // ONNX Runtime joins an empty tensor to one of any shape.
  const bool may_skip_input = node.evaluator.gathers_conditions() && !node.possible_zeros().empty();
  const auto filled = std::ranges::find_if(inputs, [&](int input) {
    return may_skip_input && node.input(input).shape &&
           std::ranges::all_of(node.shape(input), [](const Dim& size) { return at_most(1, size); });
  });
  for (const int input : inputs) {
    if (node.input(input).shape && node.rank(input) != rank)
      node.fail({*ranked, input}, "cannot join {} and {}: their ranks differ", node.mention(*ranked),
                node.mention(input));
    for (int each = 0; each < rank; ++each) {
      const Dim size = node.dim(input, each);
      if (may_skip_input && each != axis && size != shape[each]) {
        node.require_unless_empty({.zeros = {size - shape[each]}});
        shape[each] = filled != inputs.end() ? node.dim(*filled, each) : Dim();
        continue;
      }
      shape[each] = each == axis ? shape[each] + size
                    : size == shape[each]
                        ? size
                        : node.agree(shape[each], size, *ranked, input, fmt::format("axis {}", each));
    }
  }
  return shape;
}

Operators movement_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "Concat", .family = Movement, .shape = concat},
      {.names = "Split", .family = Movement, .check = require_lists_after_first, .shape = split},
      {.names = "Slice",
       .family = Movement,
       .traits = {Copying},
       .check = require_lists_after_first,
       .shape = slice},
      {.names = "Expand", .family = Movement, .traits = {Copying, Generating}, .shape = expand},
      {.names = "Tile", .family = Movement, .traits = {Copying, Generating}, .shape = tile},
      {.names = "Pad", .family = Movement, .shape = pad, .choices = {{"mode", "constant reflect edge wrap"}}},
      {.names = "CenterCropPad",
       .family = Movement,
       .traits = {Generating},
       .check = require_lists_after_first,
       .shape = center_crop_pad},
      {.names = "Resize",
       .family = Movement,
       .traits = {Sampling, Generating},
       .shape = resize,
       .choices = {{"mode", "nearest linear"},
                   {"mode", "cubic", since(11)},
                   {"coordinate_transformation_mode",
                    "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric "
                    "tf_half_pixel_for_nn tf_crop_and_resize"},
                   {"nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"},
                   {"keep_aspect_ratio_policy", "stretch not_larger not_smaller"}}},
      {.names = "Upsample",
       .family = Movement,
       .traits = {Sampling, Generating},
       .shape = resize,
       .choices = {{"mode", "nearest linear"}, {"mode", "bilinear"}},
       .successor = "Resize"},
      {.names = "Trilu", .check = require_scalars_after_first, .shape = same_shape},
      {.names = "ReverseSequence", .check = check_reverse_sequence, .shape = same_shape},
      {.names = "TensorScatter",
       .family = Movement,
       .check = check_tensor_scatter,
       .shape = same_shape,
       .choices = {{"mode", "linear circular"}}},
  };
}

}  // namespace onnx_lsp
