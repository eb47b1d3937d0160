#pragma once

// Finds the nodes of a model that need more than float16 or bfloat16. Each `half` is one of those two dtypes.

#include <onnx/defs/schema.h>

#include "onnx_lsp/editing/nodes.h"
#include "onnx_lsp/runtime/run.h"

namespace onnx_lsp {

/// What a node needs of float32's range.
enum class RangeNeed : std::uint8_t {
  None,
  /// It reads or makes data that may be too large or too small for 16 bits, though its weights are not.
  Data,
  /// Its weights need float32 too, or its author has cast up on purpose.
  Weights,
};
/// Gives the need of each node, by node id. `samples` are runs of the draft's model.
std::vector<RangeNeed> find_range_needs(const Draft& draft, int half, std::span<const RunResults> samples,
                                        const ShouldStop& should_stop);
/// Finds the nodes whose last bits matter: those that lead to an angle, an index, a size or a sampling grid,
/// and normalisations and long sums. The result has a flag for each node id.
std::vector<bool> find_nodes_needing_precision(const Draft& draft, int half);

inline bool is_float32(const Draft& draft, const Value* value) {
  return draft.facts(value).kind == Kind::Tensor && draft.facts(value).dtype == TensorProto::FLOAT;
}
/// Whether a node is a layer with weights, or an attention. Those are what float16 is for.
inline bool is_layer(const Node& node) {
  return is_of_family(node, Family::Layer) || is_of_family(node, Family::Attention);
}
/// Whether a node squares its input, or raises it to another power.
inline bool is_power(const Node& node) {
  return is_op(&node, "Pow") || (is_op(&node, "Mul") && node.inputs.front() == node.inputs.back());
}
/// Whether a node adds up more elements than the dtype can without losing the last of them.
bool is_long_sum(const Draft& draft, const Node& node, int half);
/// Whether an input or an output of an operator may be a tensor of a dtype.
bool takes_tensors_of(const onnx::OpSchema::FormalParameter& parameter, int dtype);

}  // namespace onnx_lsp
