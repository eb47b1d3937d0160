#pragma once

// Answers the small questions about nodes and values that patterns and passes ask.

#include "onnx_lsp/operators/operator.h"

namespace onnx_lsp {

/// Gives a node's input, or null if it has none at that position.
inline const Value* input_of(const Node& node, size_t position) { return value_at(node.inputs, position); }
inline const Value* result_of(const Node& node) {
  return node.outputs.empty() ? nullptr : node.outputs.front();
}
/// Whether it is known what a node computes. It is not for a call, for an unknown operator, or for one that a
/// project declares, of which only the types and shapes are known.
bool is_understood(const Node& node);
/// Whether a node is understood, and its operator is of the default domain.
bool is_standard(const Node& node);
/// Whether a node runs one of some operators of the default domain, whose names are separated by spaces.
/// What is true of a whole kind of operators is a `Trait` in their records instead.
bool is_op(const Node* node, std::string_view names);
inline bool is_of_family(const Node& node, Family family) {
  return node.record != nullptr && node.record->family == family;
}
/// Whether ONNX Runtime can move a tensor of this dtype with any operator. It cannot for the narrowest ones.
bool has_common_dtype(const Facts& facts);
/// Whether a list of names that are separated by spaces has this one.
bool is_among(std::string_view name, std::string_view names);
/// Whether a node reads the value, or a scope returns it.
inline bool is_used(const Value* value) {
  return value != nullptr && (!value->uses.empty() || !value->returns.empty());
}
/// Whether one input of one node is all that needs the value.
inline bool is_used_once(const Value& value) { return value.uses.size() == 1 && value.returns.empty(); }
/// Whether two sets of facts have one shape, which is wholly known.
inline bool have_one_shape(const Facts& a, const Facts& b) { return a.shape && a.shape == b.shape; }
/// Gives sizes as integers, if all of them are.
std::optional<Integers> as_integers(const Dims& sizes);
/// Counts an axis from 0, where it may count from the end.
inline std::int64_t from_start(std::int64_t axis, size_t rank) {
  return axis < 0 ? axis + static_cast<std::int64_t>(rank) : axis;
}

}  // namespace onnx_lsp
