// Operators that make a tensor from attributes, or from other tensors' sizes and contents.

#include <algorithm>
#include <cmath>

#include "onnx_lsp/model/codes/inference.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/operators/catalog.h"

namespace onnx_lsp {
namespace {

void constant(NodeFacts& node) {
  if (node.attributes.size() != 1)
    throw Fault(codes::missing_attribute, "Constant needs exactly one attribute, such as 'value'");
  const AttributeProto& value = *node.attributes.front().second;
  const auto set = [&](int dtype, Dims shape) { node.set(0, Facts::tensor(dtype, std::move(shape))); };
  switch (value.type()) {
    case AttributeProto::TENSOR: return node.set(0, node.evaluator.constant(value.t()));
    case AttributeProto::STRING: return set(TensorProto::STRING, {});
    case AttributeProto::STRINGS: return set(TensorProto::STRING, {value.strings_size()});
    case AttributeProto::INT: set(TensorProto::INT64, {}); return node.set_contents(0, {value.i()});
    case AttributeProto::FLOAT: set(TensorProto::FLOAT, {}); return node.set_reals(0, {Real(value.f())});
    case AttributeProto::INTS:
      set(TensorProto::INT64, {value.ints_size()});
      return node.set_contents(0, Dims(value.ints().begin(), value.ints().end()));
    case AttributeProto::FLOATS:
      set(TensorProto::FLOAT, {value.floats_size()});
      return node.set_reals(0, Reals(value.floats().begin(), value.floats().end()));
    default:
      const auto& sparse = value.sparse_tensor();
      node.set_dtype(0, sparse.values().data_type());
      if (sparse.has_indices()) node.set_shape(0, Dims(sparse.dims().begin(), sparse.dims().end()));
  }
}

void shape(NodeFacts& node) {
  node.set_shape(0, {Dim::unknown(node.input(0).cause)});
  const std::int64_t rank = node.rank(0);
  const auto clamped = [&](std::int64_t axis) {
    return std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  Dims sizes = slice_dims(node.shape(0), clamped(node.integer("start")), clamped(node.integer("end", rank)));
  node.set_shape(0, {std::ssize(sizes)});
  node.set_contents(0, std::move(sizes));
}

void size(NodeFacts& node) {
  node.set_shape(0, {});
  node.set_contents(0, {product(node.shape(0))});
}

void constant_of_shape(NodeFacts& node) {
  const auto* given = node.attribute("value");
  const Facts value =
      given != nullptr ? node.evaluator.constant(given->t()) : Facts::tensor(TensorProto::FLOAT);
  node.set_dtype(0, value.dtype);
  const Dims shape = shape_from(node, 0);
  node.set_shape(0, shape);
  const auto count = small_count(shape);
  if (count && value.contents && value.contents->size() == 1)
    node.set_contents(0, Dims(*count, value.contents->front()));
  if (count && *count <= most_reals && (given == nullptr || (value.reals && value.reals->size() == 1))) {
    node.set_reals(0, Reals(*count, given != nullptr ? value.reals->front() : Real(0)));
  }
}

void range(NodeFacts& node) {
  node.set_shape(0, unknown_dims(1));
  if (is_float(node.input(0).dtype)) {
    const auto value = [&](int input) {
      return node.reals(input).size() == 1 ? node.reals(input).front() : Real();
    };
    // Runtimes differ on whether they divide in the input's precision. Where that matters, the length is
    // unknown.
    const int dtype = node.input(0).dtype == TensorProto::DOUBLE ? TensorProto::DOUBLE : TensorProto::FLOAT;
    const Dim wide = ((value(1) - value(0)) / value(2)).ceil();
    const Dim narrow = ((value(1) - value(0)).rounded(dtype) / value(2)).rounded(dtype).ceil();
    return node.set_shape(0, {wide == narrow || !wide.is_known() ? max(wide, 0) : Dim()});
  }
  const Dim start = node.scalar(0);
  const Dim delta = node.scalar(2);
  if (delta == 0) node.fail({2}, "the step of Range cannot be 0");
  const Dim length = max(ceil_div(node.scalar(1) - start, delta), 0);
  node.set_shape(0, {length});
  Dims contents;
  for (std::int64_t at = 0; at < small_count({length}).value_or(0); ++at)
    contents.push_back(start + delta * at);
  node.set_contents(0, std::move(contents));
}

void one_hot(NodeFacts& node) {
  Dims shape = node.shape(0);
  shape.insert(shape.begin() + node.axis(node.integer("axis"), node.rank(0) + 1), node.scalar(1));
  node.set_shape(0, std::move(shape));
}

void window(NodeFacts& node) { node.set_shape(0, {node.scalar(0)}); }

void mel_weight_matrix(NodeFacts& node) {
  node.set_shape(0, {floor_div(node.scalar(1), 2) + 1, node.scalar(0)});
}

void affine_grid(NodeFacts& node) {
  const Dims size = shape_from(node, 1);
  if (size.size() != 4 && size.size() != 5)
    node.fail({1}, "'size' has {} elements, and AffineGrid needs 4 or 5", size.size());
  node.set_shape(0, Dims{size[0].is_known() ? size[0] : node.dim(0, 0)} + slice_dims(size, 2) +
                        Dims{std::ssize(size) - 2});
}

void dft(NodeFacts& node) {
  Dims shape = node.shape(0, 2);
  const bool is_inverse = node.integer("inverse") != 0;
  const bool is_onesided = node.integer("onesided") != 0;
  const auto given = (node.version() < 20 ? node.integer("axis", 1)
                      : node.has(2)       ? node.scalar(2)
                                          : -2)
                         .integer();
  if (!given) shape = unknown_dims(node.rank(0));
  if (!given && !is_onesided && !node.has(1)) shape = node.shape(0);
  shape.back() = is_inverse && is_onesided ? 1 : 2;
  if (given) {
    Dim& size = shape[node.axis(*given, node.rank(0))];
    size = node.has(1) ? node.scalar(1) : is_inverse && is_onesided ? 2 * (size - 1) : size;
    if (is_onesided && !is_inverse) size = floor_div(size, 2) + 1;
  }
  node.set_shape(0, std::move(shape));
}

void stft(NodeFacts& node) {
  const Dim signal = node.dim(0, 1);
  const Dim frame = node.has(3) && (node.scalar(3).is_known() || !node.has(2)) ? node.scalar(3)
                    : node.has(2)                                              ? node.dim(2, 0)
                                                                               : Dim();
  if (below(node.scalar(1), 1)) node.fail({1}, "the frame step of STFT must be at least 1");
  node.set_shape(0, {node.dim(0, 0), floor_div(signal - frame, node.scalar(1)) + 1,
                     node.integer("onesided") != 0 ? floor_div(frame, 2) + 1 : frame, 2});
}

/// A signal's last axis holds a real number, or the two parts of a complex one.
void require_components(const NodeFacts& node) {
  if (node.input(0).shape && node.rank(0) > 2 && below(2, node.dim(0, -1)))
    node.fail({0}, "the last size of {} must be 1 for a real signal, or 2 for a complex one",
              node.mention(0));
}

void check_dft(NodeFacts& node) {
  require_components(node);
  require_scalars_after_first(node);
}

void check_stft(NodeFacts& node) {
  require_rank(node, 0, 2, 3);
  require_components(node);
  for (const int input : {1, 3}) require_one_element(node, input);
}

void check_affine_grid(NodeFacts& node) {
  const Dim axes = node.dim(1, 0) - 2;
  const auto& size = node.input(1).contents;
  if (axes == 2 || axes == 3) require_shape(node, 0, {size ? size->front() : Dim(), axes, axes + 1});
}

}  // namespace

Operators generators_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "Constant", .family = Movement, .shape = constant},
      {.names = "Shape", .family = Movement, .traits = {Measuring, TakesAnyFloat}, .shape = shape},
      {.names = "Size", .traits = {Measuring, TakesAnyFloat}, .shape = size},
      {.names = "ConstantOfShape",
       .family = Movement,
       .traits = {Generating},
       .check = [](NodeFacts& node) { require_rank(node, 0, 1, INT_MAX); },
       .shape = constant_of_shape},
      {.names = "Range", .traits = {Magnifying, Generating}, .shape = range},
      {.names = "OneHot", .traits = {Magnifying, Generating}, .shape = one_hot},
      {.names = "EyeLike",
       .traits = {Generating},
       .shape = [](NodeFacts& node) { node.set_shape(0, node.shape(0, 2, 2)); }},
      {.names = "Multinomial",
       .traits = {Random, Magnifying},
       .shape =
           [](NodeFacts& node) { node.set_shape(0, {node.shape(0, 2, 2)[0], node.integer("sample_size")}); }},
      {.names = "HannWindow HammingWindow BlackmanWindow", .traits = {Generating}, .shape = window},
      {.names = "MelWeightMatrix", .traits = {Generating}, .shape = mel_weight_matrix},
      {.names = "AffineGrid",
       .traits = {Magnifying, Generating},
       .check = check_affine_grid,
       .shape = affine_grid},
      {.names = "DFT", .traits = {Accumulating}, .check = check_dft, .shape = dft},
      {.names = "STFT", .traits = {PerSample, Accumulating}, .check = check_stft, .shape = stft},
      {.names = "RandomNormal", .family = Normalization, .traits = {Random}},
      {.names = "RandomUniform", .traits = {Random}},
  };
}

}  // namespace onnx_lsp
