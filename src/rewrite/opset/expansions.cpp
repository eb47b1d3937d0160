// Spells out the operators that have no definition in the standard, or one that computes something else.

#include <numeric>

#include "onnx_lsp/rewrite/opset/opset_steps.h"

namespace onnx_lsp {
namespace {

/// Lists the axes that a normalisation works along, which are its own and all after that.
std::optional<Integers> trailing_axes(const Draft& draft, const Node& node) {
  const auto& shape = draft.facts(input_of(node, 0)).shape;
  const std::int64_t given = integer_of(node, "axis", -1);
  if (given < -max_rank || (!shape && given >= 0)) return std::nullopt;
  Integers axes;
  for (auto axis = shape ? from_start(given, shape->size()) : given; axis < (shape ? std::ssize(*shape) : 0);
       ++axis)
    axes.push_back(axis);
  return axes;
}

bool expand_layer_normalization(Draft& draft, const Node& node) {
  enum : std::uint8_t { X, Scale, Bias };
  enum : std::uint8_t { Y, Mean, InverseDeviation };
  const int own = draft.facts(node.inputs[X]).dtype;
  const int scaled = draft.facts(node.inputs[Scale]).dtype;
  const auto axes = trailing_axes(draft, node);
  if (!axes || own == 0 || scaled == 0) return false;
  NodeWriter write(draft, node);
  const auto cast = [&](const std::string& x, int from, int to) {
    return from == to ? x : write.cast(x, to);
  };
  const int wide = own == TensorProto::DOUBLE ? own : int{TensorProto::FLOAT};
  const std::string x = cast(node.proto->input(X), own, wide);
  const std::string mean = is_op(&node, "RMSNormalization") ? "" : write.reduce("ReduceMean", x, *axes);
  const std::string centred = mean.empty() ? x : write("Sub", {x, mean});
  const std::string variance = write.reduce("ReduceMean", write("Mul", {centred, centred}), *axes);
  const std::string deviation =
      write("Sqrt", {write("Add", {variance, write.number(real_of(node, "epsilon"), wide)})});
  Names results(node.outputs.size());
  results[Y] =
      write("Mul", {cast(write("Div", {centred, deviation}), wide, scaled), node.proto->input(Scale)});
  if (input_of(node, Bias) != nullptr) results[Y] = write("Add", {results[Y], node.proto->input(Bias)});
  for (size_t at = Mean; at < node.outputs.size(); ++at) {
    if (!is_used(node.outputs[at])) continue;
    const int dtype = draft.facts(node.outputs[at]).dtype;
    results[at] = cast(at == Mean ? mean : write("Reciprocal", {deviation}), wide,
                       dtype != 0 ? dtype : int{TensorProto::FLOAT});
  }
  return write.finish(results);
}

/// The operator is experimental before opset 9, and has other attributes there.
bool adapt_mean_variance(Draft& draft, const Node& node, int opset) {
  constexpr int first_standard = 9;
  const bool is_old = draft.opset() < first_standard;
  if (is_old == (opset < first_standard)) return false;
  const auto& shape = draft.facts(input_of(node, 0)).shape;
  if (is_old && integer_of(node, "normalize_variance") == 1 && shape && shape->size() == 4) return false;
  Integers axes = integer_of(node, "across_channels") != 0 ? Integers{0, 1, 2, 3} : integers_of(node, "axes");
  if (axes.empty()) axes = {0, 2, 3};
  // ONNX Runtime passes over the axes that the input lacks.
  if (shape) std::erase_if(axes, [&](std::int64_t axis) { return axis >= std::ssize(*shape); });
  NodeWriter write(draft, node);
  const std::string& x = node.proto->input(0);
  const std::string centred = write("Sub", {x, write.reduce("ReduceMean", x, axes)});
  if (integer_of(node, "normalize_variance", 1) != 1) return write.finish({centred});
  const std::string variance = write.reduce("ReduceMean", write("Mul", {centred, centred}), axes);
  return write.finish({write("Div", {centred, write("Sqrt", {variance})})});
}

bool expand_crop(Draft& draft, const Node& node) {
  enum : std::uint8_t { Left, Top, Right, Bottom, Borders };
  const Integers border = integers_of(node, "border");
  const Integers size = integers_of(node, "scale");
  if (border.size() != Borders || (!size.empty() && size.size() != 2)) return false;
  const auto end = [&](int axis, int before, int after) {
    return !size.empty()       ? (Dim(border[before]) + size[axis]).integer().value_or(INT64_MAX)
           : border[after] > 0 ? -border[after]
                               : INT64_MAX;
  };
  NodeWriter write(draft, node);
  return write.finish({write.slice(node.proto->input(0), {border[Top], border[Left]},
                                   {end(0, Top, Bottom), end(1, Left, Right)}, {2, 3})});
}

}  // namespace

bool expand_normalization(Draft& draft, const Node& node, int opset) {
  if (is_op(&node, "MeanVarianceNormalization")) return adapt_mean_variance(draft, node, opset);
  if (is_op(&node, "RMSNormalization")) return opset < 23 && expand_layer_normalization(draft, node);
  if (!is_op(&node, "LayerNormalization") || (draft.opset() < 17) == (opset < 17)) return false;
  // The standard took in ONNX Runtime's operator, but for a scale of another dtype than the input's.
  const bool has_one_dtype = draft.facts(input_of(node, 0)).dtype == draft.facts(input_of(node, 1)).dtype;
  return (opset < 17 || !has_one_dtype) && expand_layer_normalization(draft, node);
}

bool expand_affine_grid(Draft& draft, const Node& node, int opset) {
  if (!is_op(&node, "AffineGrid") || opset >= 20) return false;
  const Facts& grid = draft.facts(result_of(node));
  const Dims theta = draft.facts(input_of(node, 0)).shape.value_or(Dims());
  const std::int64_t rank = theta.size() == 3 ? theta[1].integer().value_or(0) : 0;
  const std::int64_t sides = grid.shape ? std::ssize(*grid.shape) - 2 : rank;
  if (grid.dtype == 0 || (sides != 2 && sides != 3)) return false;
  NodeWriter write(draft, node);
  const auto number = [&](double value) { return write.number(value, grid.dtype); };
  const auto column = [&](std::int64_t at) {
    return write.unsqueeze(write.gather(node.proto->input(0), write.integer(at), 2),
                           sides == 2 ? Integers{1, 2} : Integers{1, 2, 3});
  };
  std::string sum = column(sides);
  // The first column of the matrix is for the last side.
  for (std::int64_t at = 0; at < sides; ++at) {
    const std::string count = write.gather(node.proto->input(1), write.integer(sides + 1 - at));
    const std::string length = write.cast(count, grid.dtype);
    const std::string steps =
        write.cast(write("Range", {write.integer(0), count, write.integer(1)}), grid.dtype);
    const std::string last = write("Sub", {length, number(1)});
    const std::string twice = write("Mul", {steps, number(2)});
    const std::string centred = write("Sub", {twice, last});
    // Where the corners are aligned, ONNX Runtime puts a side's only place at the far one.
    const auto aligned = [&] {
      const std::string span = write("Max", {last, number(1)});
      return write("Div", {write("Add", {centred, write("Sub", {span, last})}), span});
    };
    const std::string places =
        integer_of(node, "align_corners") != 0 ? aligned() : write("Div", {centred, length});
    Integers later(at + 1);
    std::iota(later.begin(), later.end(), 1);
    sum = write("Add", {sum, write("Mul", {write.unsqueeze(places, later), column(at)})});
  }
  return write.finish({sum});
}

bool expand_retired(Draft& draft, const Node& node, int opset) {
  if (opset < 10 ||
      !is_op(&node,
             "Affine ConstantFill Crop GivenTensorFill GRUUnit ImageScaler ParametricSoftplus Scale "
             "ScaledTanh"))
    return false;
  if (is_op(&node, "Crop") && expand_crop(draft, node)) return true;
  const int dtype = draft.facts(input_of(node, 0)).dtype;
  if (dtype == 0 || is_op(&node, "ConstantFill Crop GivenTensorFill GRUUnit"))
    throw Refusal(node, fmt::format("opset {} has no such operator", opset));
  NodeWriter write(draft, node);
  const auto times = [&](const std::string& x, const std::string& factor) {
    return write("Mul", {x, write.number(real_of(node, factor), dtype)});
  };
  const std::string& x = node.proto->input(0);
  if (is_op(&node, "Affine"))
    return write.finish({write("Add", {times(x, "alpha"), write.number(real_of(node, "beta"), dtype)})});
  if (is_op(&node, "ParametricSoftplus ScaledTanh"))
    return write.finish(
        {times(write(is_op(&node, "ScaledTanh") ? "Tanh" : "Softplus", {times(x, "beta")}), "alpha")});
  const std::string scaled = times(x, "scale");
  const auto* bias = find_attribute(node.proto->attribute(), "bias");
  if (bias == nullptr || bias->floats().empty()) return write.finish({scaled});
  return write.finish(
      {write("Add", {scaled, write.numbers({bias->floats().begin(), bias->floats().end()}, dtype, 2)})});
}

}  // namespace onnx_lsp
