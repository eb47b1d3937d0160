// ONNX Runtime's own operators on quantised values, other than its products and convolutions.

#include "onnx_lsp/operators/catalog.h"

namespace onnx_lsp {
namespace {

void quantized_concat(NodeFacts& node) {
  copy_dtype(node, 1);
  std::vector<int> inputs;
  for (int input = 2; input < node.input_count(); input += 3) inputs.push_back(input);
  node.set_shape(0, concat_shape(node, inputs));
}

void gather_block_quantized(NodeFacts& node) {
  copy_dtype(node, 2);
  Dims shape = gather_shape(node, node.integer("gather_axis"));
  // Bytes hold several elements of the last axis each.
  if (node.input(0).dtype == TensorProto::UINT8 && !shape.empty())
    shape.back() = shape.back() * floor_div(8, node.positive("bits", 4));
  if (node.input(0).dtype != 0) node.set_shape(0, std::move(shape));
}

void reduce_sum_integer(NodeFacts& node) {
  if (node.input(0).dtype == TensorProto::INT8) node.set_dtype(0, TensorProto::INT32);
  if (node.input(0).dtype == TensorProto::UINT8) node.set_dtype(0, TensorProto::UINT32);
  node.set_shape(0, reduced_shape(node, node.list("axes", 1)));
}

void quantize_to_blocks(NodeFacts& node) {
  node.set_shape(0, unknown_dims(1));
  for (const int output : {1, 2}) node.set_shape(output, {node.rank(0)});
}

void dequantize_from_blocks(NodeFacts& node) {
  node.set_dtype(0, static_cast<int>(node.integer("dtype")));
  node.set_shape(0, shape_from(node, 1));
}

}  // namespace

Operators runtime_quantized_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "QLinearSigmoid",
       .domain = microsoft,
       .family = Activation,
       .signature = from_runtime("An activation on a quantised input."),
       .shape = like_input},
      {.names = "QLinearLeakyRelu",
       .domain = microsoft,
       .family = Activation,
       .signature = from_runtime("An activation on a quantised input."),
       .shape = like_input},
      {.names = "QLinearSoftmax",
       .domain = microsoft,
       .family = Activation,
       .signature = from_runtime("An activation on a quantised input."),
       .shape = like_input},
      {.names = "QLinearConcat",
       .domain = microsoft,
       .family = Movement,
       .signature = from_runtime("Concat of quantised inputs, each followed by its scale and zero point."),
       .shape = quantized_concat},
      {.names = "GatherBlockQuantized",
       .domain = microsoft,
       .family = Quantization,
       .signature = from_runtime("Gather from a table quantised in blocks."),
       .shape = gather_block_quantized},
      {.names = "QLinearAdd QLinearMul",
       .domain = microsoft,
       .signature = from_runtime("Arithmetic on quantised inputs, with broadcasting."),
       .shape =
           [](NodeFacts& node) {
             copy_dtype(node, 0);
             node.set_shape(0, node.broadcast(node.shape(0), node.shape(3), 0, 3));
           }},
      {.names = "QLinearWhere",
       .domain = microsoft,
       .signature = from_runtime("Where on quantised inputs."),
       .shape =
           [](NodeFacts& node) {
             copy_dtype(node, 1);
             node.set_shape(
                 0, node.broadcast(node.broadcast(node.shape(0), node.shape(1)), node.shape(4), 1, 4));
           }},
      {.names = "QLinearReduceMean",
       .domain = microsoft,
       .family = Reduction,
       .signature = from_runtime("ReduceMean on a quantised input."),
       .shape =
           [](NodeFacts& node) {
             copy_dtype(node, 0);
             node.set_shape(0, reduced_shape(node, node.list("axes", 5)));
           }},
      {.names = "QuantizeLinear",
       .domain = microsoft,
       .family = Quantization,
       .traits = {Magnifying, FusedByRuntime},
       .signature = from_runtime("Quantises by a scale and a zero point."),
       .shape =
           [](NodeFacts& node) {
             node.set_dtype(0, node.has(2) ? node.input(2).dtype : TensorProto::UINT8);
             same_shape(node);
           }},
      {.names = "DequantizeLinear",
       .domain = microsoft,
       .family = Quantization,
       .traits = {FusedByRuntime},
       .signature = from_runtime("Undoes QuantizeLinear."),
       .shape =
           [](NodeFacts& node) {
             copy_dtype(node, 1);
             same_shape(node);
           }},
      {.names = "MulInteger",
       .domain = microsoft,
       .signature = from_runtime("Multiplies 8-bit integers, less their zero points, and gives 32-bit ones."),
       .shape =
           [](NodeFacts& node) { node.set_shape(0, node.broadcast(node.shape(0), node.shape(2), 0, 2)); }},
      {.names = "ReduceSumInteger",
       .domain = microsoft,
       .family = Reduction,
       .traits = {Reducing},
       .signature = from_runtime("Sums 8-bit integers, and gives 32-bit ones."),
       .shape = reduce_sum_integer},
      {.names = "QuantizeWithOrder",
       .domain = microsoft,
       .family = Quantization,
       .signature = from_runtime("Quantises to 8 bits, in one of cuBLASLt's orders."),
       .shape = same_shape},
      {.names = "DequantizeWithOrder",
       .domain = microsoft,
       .family = Quantization,
       .signature = from_runtime("Undoes QuantizeWithOrder."),
       .shape =
           [](NodeFacts& node) {
             node.set_dtype(0, static_cast<int>(node.integer("to")));
             same_shape(node);
           }},
      {.names = "QuantizeBFP",
       .domain = microsoft,
       .family = Quantization,
       .signature = from_runtime("Packs floats into blocks that share an exponent."),
       .shape = quantize_to_blocks},
      {.names = "DequantizeBFP",
       .domain = microsoft,
       .family = Quantization,
       .signature = from_runtime("Undoes QuantizeBFP."),
       .shape = dequantize_from_blocks},
  };
}

}  // namespace onnx_lsp
