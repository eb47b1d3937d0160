#pragma once

// Finds the scales and zero points by which the integers of a quantised model stand for real numbers.

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// Whether a node is a QuantizeLinear or a DequantizeLinear, of ONNX or of ONNX Runtime.
bool is_quantize_node(const Node* node);
bool is_dequantize_node(const Node* node);
/// Gives the tensor that is stored for a value, or for the one that it is an Identity of. It may be null.
const TensorProto* tensor_behind(const Value* value);
/// Gives the one node in a value's own scope that needs its elements, or null if there is not just one.
const Node* sole_reader(const Value* value);

/// Gives the Mul that scales a weight of int8 after this Cast of it, or null if the node is no such Cast.
const Node* scaling_after_cast(const Node& node);

/// The nodes that turn the integer result of a product, or some rows of a quantised table, into floats.
struct Rescaling {
  /// The last of them gives the floats. The list is empty if there are no such nodes.
  std::vector<const Node*> nodes;
  /// The scales of the weight or the table. It is null if they are not stored apart from other factors.
  const Value* scales = nullptr;
  const Value* zero_points = nullptr;
};
/// Finds the rescaling after a MatMulInteger, a ConvInteger or a Gather.
Rescaling rescaling_after(const Node& node);

/// A value whose elements stand for `(element - zero point) * scale`.
struct ScaledIntegers {
  const Value* integers = nullptr;
  const TensorProto* scales = nullptr;
  /// If this is null, each zero point is `default_zero_point`.
  const TensorProto* zero_points = nullptr;
  int default_zero_point = 0;
  /// The axis along which the scales vary, if there are several. It may count from the end.
  std::int64_t axis = 0;
  /// How many elements along that axis share a scale, or 0 if each channel has one.
  std::int64_t block_size = 0;
  /// If the elements are packed into the bytes of a UINT8 tensor, this is the number of bits in each.
  int packed_bits = 0;
  /// For a weight of MatMulNBits, this is the length of a row without the padding of its last block.
  std::int64_t row_length = 0;
};
/// Finds the stored scales of a quantised value, or of the one that a DequantizeLinear has made it from.
std::optional<ScaledIntegers> find_scales(const Value& value);

}  // namespace onnx_lsp
