// ONNX Runtime's own operators in the default domain, which are experiments from before opset 10, and
// plugins.

#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/operators/runtime_steps.h"

namespace onnx_lsp {
namespace {

void crop(NodeFacts& node) {
  enum : std::uint8_t { Left, Top, Right, Bottom };
  const Dims x = node.shape(0, 4, 4);
  const Integers border = node.integers("border");
  const Integers size = node.integers("scale");
  if (size.size() == 2) return node.set_shape(0, {x[0], x[1], size[0], size[1]});
  if (border.size() == 4 && size.empty())
    node.set_shape(0, {x[0], x[1], x[2] - border[Top] - border[Bottom], x[3] - border[Left] - border[Right]});
}

}  // namespace

Operators runtime_legacy_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "Affine",
       .signature = from_runtime("An activation from before opset 10."),
       .shape = like_input},
      {.names = "ImageScaler", .signature = from_runtime("Scales its input."), .shape = like_input},
      {.names = "MeanVarianceNormalization",
       .family = Normalization,
       .traits = {Accumulating},
       .signature = from_runtime("Normalises to mean 0 and variance 1."),
       .shape = like_input},
      {.names = "ParametricSoftplus ScaledTanh",
       .family = Activation,
       .signature = from_runtime("An activation from before opset 10."),
       .shape = like_input},
      {.names = "Scale", .signature = from_runtime("Scales its input."), .shape = like_input},
      {.names = "ThresholdedRelu",
       .family = Activation,
       .traits = {Elementwise, Magnifying},
       .signature = from_runtime("An activation from before opset 10."),
       .shape = like_input},
      {.names = "Crop",
       .family = Movement,
       .signature = from_runtime("Cuts the borders off an image."),
       .shape = crop},
      {.names = "DynamicSlice",
       .family = Movement,
       .signature = from_runtime("Slice with its bounds as inputs, from before opset 10."),
       .shape = [](NodeFacts& node) { apply_standard_rule(node, "Slice", node.inputs); }},
      // ONNX Runtime has no kernel for the operators below, and other runtimes take forms that its schemas
      // lack.
      {.names = "ATen GivenTensorFill",
       .signature = any_signature("An experimental operator from before opset 10.")},
      {.names = "ConstantFill",
       .family = Movement,
       .signature = any_signature("An experimental operator from before opset 10.")},
      {.names = "GRUUnit",
       .family = Layer,
       .signature = any_signature("An experimental operator from before opset 10.")},
      {.names = "DisentangledAttention_TRT",
       .family = Attention,
       .signature = any_signature("A TensorRT plugin."),
       .macs = uncounted_macs},
      {.names = "EfficientNMS_TRT PyramidROIAlign_TRT", .signature = any_signature("A TensorRT plugin.")},
      {.names = "MultilevelCropAndResize_TRT",
       .family = Movement,
       .signature = any_signature("A TensorRT plugin.")},
  };
}

}  // namespace onnx_lsp
