// Operators that slide a window over the spatial axes, or sample them.

#include <algorithm>

#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// The attributes that place a window, one entry a spatial axis.
struct Window {
  Window(const NodeFacts& node, Dims sizes)
      : kernel(std::move(sizes)),
        strides(node.integers("strides", kernel.size(), 1, 1)),
        dilations(node.integers("dilations", kernel.size(), 1, 1)),
        pads(node.integers("pads", 2 * kernel.size(), 0, 0)),
        is_same(node.text("auto_pad").starts_with("SAME")) {
    if (node.text("auto_pad") == "VALID") std::ranges::fill(pads, 0);
    if (node.attribute("kernel_shape") == nullptr) return;
    const Integers given = node.integers("kernel_shape", kernel.size(), 1, 1);
    for (size_t axis = 0; axis < kernel.size(); ++axis) {
      if (differ(kernel[axis], given[axis]))
        node.reject("kernel_shape", "'kernel_shape' is not the weight's {}", dims_text(kernel));
      kernel[axis] = given[axis];
    }
  }

  [[nodiscard]] Dim reach(size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
  [[nodiscard]] std::int64_t padding(size_t axis) const { return pads[axis] + pads[axis + kernel.size()]; }

  /// Counts the window's places along each spatial axis of `x`, which has a batch and a channel axis first.
  [[nodiscard]] Dims places(const NodeFacts& node, const Dims& x) const {
    Dims counts;
    for (size_t axis = 0; axis < kernel.size(); ++axis) {
      const Dim& size = x[axis + 2];
      const Dim room = size + padding(axis) - reach(axis);
      Dim count = is_same ? ceil_div(size, strides[axis]) : floor_div(room, strides[axis]) + 1;
      if (!is_same && node.integer("ceil_mode") != 0) {
        // A last, partial window counts, unless it would start in the padding at the end.
        count = ceil_div(room, strides[axis]) + 1;
        count = max(min(count, ceil_div(size + pads[axis], strides[axis])), count - 1);
      }
      if (node.op().ends_with("Pool") && node.evaluator.gathers_conditions()) {
        // ONNX Runtime rounds a pool's negative room towards zero, and lets its result be empty.
        if (!is_same && node.integer("ceil_mode") == 0)
          count = max(count, min(ceil_div(room, strides[axis]), 0) + 1);
        node.assume(counts.emplace_back(std::move(count)), 0);
        continue;
      }
      if (below(count, 1)) {
        // Runtimes round a pool's negative room towards zero, and so find one place where the spec has none.
        if (node.op().ends_with("Pool") && !below(count, 0)) throw Undecided();
        node.fail({0}, "the window {} does not fit axis {} of {}", dims_text(kernel), axis + 2,
                  node.mention(0));
      }
      node.assume(count, 1);
      counts.push_back(std::move(count));
    }
    return counts;
  }

  /// The size that `count` places cover.
  [[nodiscard]] Dim extent(size_t axis, const Dim& count) const {
    return (count - 1) * strides[axis] + reach(axis) - padding(axis);
  }

  Dims kernel;
  Integers strides;
  Integers dilations;
  Integers pads;
  bool is_same;
};

/// The shape of an input with a batch, a channel and spatial axes. Its rank may be known from another's.
Dims image_shape(const NodeFacts& node, int weight) {
  if (node.input(0).shape) return node.shape(0, 3);
  const size_t axes = node.integers("kernel_shape").size();
  return unknown_dims(axes > 0 ? static_cast<std::int64_t>(axes) + 2 : std::ssize(node.shape(weight, 3)),
                      node.input(0).cause);
}

Rule conv(ConvInputs inputs) {
  return [=](NodeFacts& node) {
    node.set_shape(0, conv_shape(node, image_shape(node, inputs.weight), inputs.weight, inputs.bias));
  };
}

void deform_conv(NodeFacts& node) {
  enum : std::uint8_t { X, Weight, Offset, Bias, Mask };
  const Dims shape = conv_shape(node, image_shape(node, Weight), Weight, Bias);
  node.set_shape(0, shape);
  const Dims places = slice_dims(shape, 2);
  const Dim taps = node.input(Weight).shape
                       ? product(slice_dims(node.shape(Weight), 2)) * node.positive("offset_group")
                       : Dim();
  require_shape(node, Offset, Dims{shape[0], taps * std::ssize(places)} + places);
  require_shape(node, Mask, Dims{shape[0], taps} + places);
}

void conv_transpose(NodeFacts& node) {
  const Dims x = image_shape(node, 1);
  const int rank = static_cast<int>(x.size());
  const Dims w = node.shape(1, rank, rank);
  node.agree(x[1], w[0], 0, 1, "the number of input channels");
  const Window window(node, slice_dims(w, 2));
  const Integers extra = node.integers("output_padding", rank - 2, 0, 0);
  const Integers given = node.integers("output_shape");
  if (!given.empty() && std::ssize(given) != rank - 2 && std::ssize(given) != rank)
    node.reject("output_shape", "'output_shape' needs {}", count_of(rank - 2, "size"));
  Dims shape{x[0], w[1] * node.positive("group")};
  for (int axis = 0; axis < rank - 2; ++axis) {
    const Dim full = window.extent(axis, x[axis + 2]) + extra[axis];
    // With a kernel shorter than its stride, runtimes do not pad out to the size that the spec gives.
    const Dim same = at_most(x[axis + 2] * window.strides[axis], full + window.padding(axis))
                         ? x[axis + 2] * window.strides[axis]
                         : Dim();
    shape.push_back(!given.empty() ? given[given.size() - (rank - 2) + axis] : window.is_same ? same : full);
    node.assume(shape.back(), 1);
  }
  node.set_shape(0, std::move(shape));
  if (window.is_same) throw Undecided();
}

void pool(NodeFacts& node) {
  const Dims x = image_shape(node, 1);
  node.set_shape(0, slice_dims(x, 0, 2) + unknown_dims(std::ssize(x) - 2));
  const Dims shape = pool_shape(node, x);
  node.set_shape(0, shape);
  node.set_shape(1, shape);
}

void global_pool(NodeFacts& node) {
  const Dims x = node.shape(0, 2);
  node.set_shape(0, slice_dims(x, 0, 2) + Dims(x.size() - 2, 1));
}

void max_unpool(NodeFacts& node) {
  Dims shape = image_shape(node, 1);
  const Window window(node, Dims(shape.size() - 2));
  for (size_t axis = 2; axis < shape.size(); ++axis)
    shape[axis] = node.has(2) ? Dim() : window.extent(axis - 2, shape[axis]);
  node.set_shape(0, shape);
  if (node.has(2) && node.input(2).contents) node.set_shape(0, shape_from(node, 2));
}

void col2im(NodeFacts& node) {
  const Dims x = node.shape(0, 3, 3);
  const Dims size = shape_from(node, 1);
  node.set_shape(0, Dims{x[0], floor_div(x[1], product(node.contents(2)))} + size);
}

void roi_align(NodeFacts& node) {
  const Dim count = node.agree(node.dim(1, 0), node.dim(2, 0), 1, 2, "the number of regions");
  node.set_shape(
      0, {count, node.shape(0, 4, 4)[1], node.integer("output_height"), node.integer("output_width")});
}

void max_roi_pool(NodeFacts& node) {
  const Integers pooled = node.integers("pooled_shape", 2, 1, 1);
  node.set_shape(0, {node.shape(1, 2, 2)[0], node.shape(0, 4, 4)[1], pooled[0], pooled[1]});
}

void grid_sample(NodeFacts& node) {
  const Dims grid = node.input(1).shape ? node.shape(1, 3) : unknown_dims(node.rank(0));
  const int rank = static_cast<int>(grid.size());
  const Dims x = node.shape(0, std::max(rank, 3), std::max(rank, 3));
  node.set_shape(
      0, Dims{node.agree(x[0], node.dim(1, 0), 0, 1, "the batch"), x[1]} + slice_dims(grid, 1, rank - 1));
}

void check_conv_transpose(NodeFacts& node) {
  require_shape(node, 2, {node.dim(1, 1) * node.positive("group")});
}

void check_conv_integer(NodeFacts& node) {
  enum : std::uint8_t { X, Weight, ZeroOfX, ZeroOfWeight };
  require_one_element(node, ZeroOfX);
  require_one_or_each(node, {ZeroOfWeight}, node.dim(Weight, 0));
}

void check_linear_conv(NodeFacts& node) {
  using namespace quantized_inputs;
  for (const int input : {ScaleOfFirst, ZeroOfFirst, ScaleOfResult, ZeroOfResult})
    require_one_element(node, input);
  for (const int input : {ScaleOfSecond, ZeroOfSecond}) require_rank(node, input, 0, 1);
  require_one_or_each(node, {ScaleOfSecond, ZeroOfSecond}, node.dim(Second, 0));
}

}  // namespace

Dim conv_transpose_macs(const NodeShapes& shapes) {
  return elements(shapes.input(0)) * elements(shapes.input(1), 1);
}

Dims conv_shape(const NodeFacts& node, const Dims& x, int weight, int bias) {
  const Dims w = node.shape(weight, static_cast<int>(x.size()), static_cast<int>(x.size()));
  const std::int64_t groups = node.positive("group");
  node.agree(x[1], w[1] * groups, 0, weight,
             groups == 1 ? "the number of input channels"
                         : fmt::format("the number of input channels, in {} groups", groups));
  // ONNX Runtime takes an empty bias for none.
  const Dim channels =
      node.has(bias) && !node.is_empty(bias)
          ? node.agree(w[0], node.shape(bias, 1, 1)[0], weight, bias, "the number of output channels")
          : w[0];
  return Dims{x[0], channels} + Window(node, slice_dims(w, 2)).places(node, x);
}

Dims pool_shape(const NodeFacts& node, const Dims& x) {
  // ONNX Runtime pools an empty tensor only if it has no samples.
  for (const Dim& size : slice_dims(x, 1)) node.require({.zeros = {x[0]}, .slack = size - 1});
  return slice_dims(x, 0, 2) + Window(node, Dims(x.size() - 2)).places(node, x);
}

Operators windows_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "Conv",
       .family = Layer,
       .traits = {PerSample},
       .shape = conv({.weight = 1, .bias = 2}),
       .macs = conv_macs},
      {.names = "ConvInteger",
       .family = Layer,
       .traits = {PerSample},
       .check = check_conv_integer,
       .shape = conv({.weight = 1}),
       .macs = conv_macs},
      {.names = "QLinearConv",
       .family = Layer,
       .traits = {PerSample},
       .check = check_linear_conv,
       .shape = conv({.weight = 3, .bias = 8}),
       .macs = quantized_conv_macs},
      {.names = "DeformConv", .family = Layer, .shape = deform_conv, .macs = conv_macs},
      {.names = "ConvTranspose",
       .family = Layer,
       .traits = {PerSample},
       .check = check_conv_transpose,
       .shape = conv_transpose,
       .macs = conv_transpose_macs},
      {.names = "MaxPool AveragePool", .family = Reduction, .traits = {PerSample}, .shape = pool},
      {.names = "LpPool", .family = Reduction, .traits = {PerSample, Accumulating}, .shape = pool},
      {.names = "GlobalAveragePool GlobalMaxPool",
       .family = Reduction,
       .traits = {PerSample},
       .shape = global_pool},
      {.names = "GlobalLpPool",
       .family = Reduction,
       .traits = {PerSample, Accumulating},
       .shape = global_pool},
      {.names = "MaxUnpool",
       .check = [](NodeFacts& node) { require_same_shape(node, 1, 0); },
       .shape = max_unpool},
      {.names = "Col2Im", .traits = {Generating}, .shape = col2im},
      {.names = "RoiAlign",
       .traits = {Sampling},
       .shape = roi_align,
       .choices = {{"mode", "avg max"}, {"coordinate_transformation_mode", "half_pixel output_half_pixel"}}},
      {.names = "MaxRoiPool", .family = Reduction, .traits = {Sampling}, .shape = max_roi_pool},
      {.names = "GridSample",
       .traits = {PerSample, Sampling},
       .shape = grid_sample,
       .choices = {{"mode", "nearest bilinear bicubic"},
                   {"mode", "linear cubic", since(20)},
                   {"padding_mode", "zeros border reflection"}}},
  };
}

}  // namespace onnx_lsp
