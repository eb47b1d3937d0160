#pragma once

// Checks a node against its operator's schema. Shape rules and libonnx's inference assume a node that passes.

#include <vector>

#include <onnx/defs/schema.h>
#include "onnx_lsp/operators/registry.h"

namespace onnx_lsp {

/// Checks the numbers of a node's inputs and outputs, and its attributes.
std::vector<Diagnostic> check_signature(const Node& node, const onnx::OpSchema& schema,
                                        const Registry& registry);
/// Checks that a call has no more inputs and outputs than its function has.
std::vector<Diagnostic> check_call(const Node& node);

/// Gives the input or the output of a schema that is at a position, where the last may be variadic. It is
/// null if the schema has none.
inline const onnx::OpSchema::FormalParameter* parameter_at(
    const std::vector<onnx::OpSchema::FormalParameter>& parameters, size_t position) {
  return parameters.empty() ? nullptr : &parameters[std::min(position, parameters.size() - 1)];
}
/// Whether the inputs at two positions must have one type.
bool share_type(const onnx::OpSchema& schema, size_t first, size_t second);
/// Whether a value with these facts may be the input that follows those `before` it.
bool fits_input(const onnx::OpSchema& schema, std::span<const Facts* const> before, const Facts& facts);
/// Sets the output types that the schema's type constraints decide. Throws `Fault` if the inputs break a
/// constraint.
void apply_type_constraints(NodeFacts& node);
/// Throws `Fault` if an output's type, chosen by an attribute, is one that the operator cannot give.
void check_output_types(const NodeFacts& node);

/// Adds what libonnx's own inference knows of the outputs. Throws `Fault` if it rejects the node.
void ask_libonnx(NodeFacts& node);

/// Whether an attribute stands for a long list whose elements a text leaves out. Such a list is read as a
/// tensor with no data.
bool is_omitted_list(const std::string& name, const AttributeProto& attribute, const onnx::OpSchema& schema);

}  // namespace onnx_lsp
