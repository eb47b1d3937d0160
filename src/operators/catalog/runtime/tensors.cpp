// ONNX Runtime's own operators that make, move or transform whole tensors, and its nodes for compiled models.

#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/operators/runtime_steps.h"

namespace onnx_lsp {
namespace {

void expand_dims(NodeFacts& node) {
  Dims shape = node.shape(0);
  const auto axis = node.scalar(1).integer();
  if (!axis) return node.set_shape(0, unknown_dims(node.rank(0) + 1));
  shape.insert(shape.begin() + node.axis(*axis, node.rank(0) + 1), 1);
  node.set_shape(0, std::move(shape));
}

void runtime_range(NodeFacts& node) {
  Facts one = Facts::tensor(node.input(0).dtype, Dims());
  one.contents = std::make_shared<Dims>(1, Dim(1));
  apply_standard_rule(node, "Range", {node.inputs[0], node.inputs[1], node.has(2) ? node.inputs[2] : &one});
}

void unfold(NodeFacts& node) {
  Dims shape = node.shape(0, 1);
  const Dim size = node.integer("size");
  Dim& unfolded = shape[node.axis(node.integer("dim"), node.rank(0), "dim")];
  node.assume(unfolded - size, 0);
  unfolded = floor_div(unfolded - size, node.positive("step")) + 1;
  node.set_shape(0, shape + Dims{size});
}

void runtime_unique(NodeFacts& node) {
  const Dims x = node.shape(0, 1, 1);
  const Dim count = node.new_symbol("num_unique", at_most(1, x[0]) ? 1 : 0);
  node.set_shape(0, {count});
  node.set_shape(1, x);
  node.set_shape(2, {count});
}

void murmur_hash(NodeFacts& node) {
  node.set_dtype(0, node.integer("positive") == 1 ? TensorProto::UINT32 : TensorProto::INT32);
  same_shape(node);
}

/// A last axis of size 2 holds the real and the imaginary part of each frequency.
void real_fft(NodeFacts& node) {
  const Dims x = node.shape(0, 1);
  if (node.integer("onesided") != 0) node.set_shape(0, with_last(x, floor_div(x.back(), 2) + 1) + Dims{2});
}

/// Releases of the runtime differ on whether the signal's length is odd or even, so it is left unknown.
void inverse_real_fft(NodeFacts& node) {
  const Dims x = node.shape(0, 2);
  node.set_shape(0, with_last(slice_dims(x, 0, x.size() - 1), Dim()));
}

void broadcast_pair(NodeFacts& node) { node.set_shape(0, node.broadcast(node.shape(0), node.shape(1))); }

}  // namespace

Operators runtime_tensors_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "ExpandDims",
       .domain = microsoft,
       .family = Movement,
       .signature = from_runtime("Inserts an axis of size 1."),
       .shape = expand_dims},
      {.names = "GatherND",
       .domain = microsoft,
       .family = Movement,
       .signature = from_runtime("Gathers the slices that tuples of indices address."),
       .shape = like_standard},
      {.names = "TorchEmbedding",
       .domain = microsoft,
       .family = Movement,
       .signature = from_runtime("Looks up the rows of a table."),
       .shape = [](NodeFacts& node) { node.set_shape(0, node.shape(1) + Dims{node.dim(0, 1)}); }},
      {.names = "Pad",
       .domain = microsoft,
       .family = Movement,
       .signature = from_runtime("Adds elements at both ends of each axis."),
       .shape = like_standard},
      {.names = "Range",
       .domain = microsoft,
       .traits = {Magnifying, Generating},
       .signature =
           from_runtime("Counts from a start up to a limit, by a step that is 1 unless it is given."),
       .shape = runtime_range},
      {.names = "Trilu",
       .domain = microsoft,
       .signature = from_runtime("Keeps the upper or the lower triangle of each matrix."),
       .shape = same_shape},
      {.names = "UnfoldTensor",
       .domain = microsoft,
       .family = Movement,
       .signature = from_runtime("Lays the windows of one axis along a new last axis."),
       .shape = unfold},
      {.names = "Unique",
       .domain = microsoft,
       .traits = {Magnifying},
       .signature = from_runtime("Gives a list's distinct elements in the order in which they first come."),
       .shape = runtime_unique},
      {.names = "MurmurHash3",
       .domain = microsoft,
       .signature = from_runtime("Hashes each element to 32 bits."),
       .shape = murmur_hash},
      {.names = "IsAllFinite",
       .domain = microsoft,
       .family = Reduction,
       .signature = from_runtime("Says whether no element of any input is infinite or NaN."),
       .shape = [](NodeFacts& node) { node.set_shape(0, {}); }},
      {.names = "Rfft",
       .domain = microsoft,
       .signature = from_runtime("The Fourier transform of a real signal."),
       .shape = real_fft},
      {.names = "Irfft",
       .domain = microsoft,
       .signature = from_runtime("Undoes Rfft."),
       .shape = inverse_real_fft},
      {.names = "ComplexMul",
       .domain = microsoft,
       .signature = from_runtime("Multiplies complex numbers, whose two parts lie along the last axis."),
       .shape = broadcast_pair},
      {.names = "ComplexMulConj",
       .domain = microsoft,
       .signature = from_runtime("ComplexMul by the conjugate of the second input."),
       .shape = broadcast_pair},
      {.names = "SampleOp",
       .domain = microsoft,
       .family = Movement,
       .signature = from_runtime("Gives its input back, as an example of a custom operator."),
       .shape = same_shape},
      {.names = "EPContext",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("Stands for a part of a model that an execution provider has compiled."),
       .macs = uncounted_macs},
      {.names = "Snpe",
       .domain = microsoft,
       .family = Layer,
       .signature = from_runtime("Runs a model that is compiled for Qualcomm's SNPE."),
       .macs = uncounted_macs},
  };
}

}  // namespace onnx_lsp
