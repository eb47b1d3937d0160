#pragma once

// Keeps the names and the initializers of subgraphs as a runtime needs them.

#include "onnx_lsp/model/index.h"
#include "onnx_lsp/transform/inlining.h"

namespace onnx_lsp {

/// Whether a scope is in a sealed subgraph, as `has_sealed_graphs` has it, or is one.
bool is_in_sealed_graph(const Scope& scope);

/// Whether a sealed subgraph reads a value from around it. It then declares the value by name, so no other
/// may take its place there.
bool is_read_in_sealed_graph(const Value& value);

/// Gives a name of its own to each input or initializer of a subgraph that hides a value around it, but for
/// the inputs of a sealed one. Edits refer to values by name, and would otherwise reach the wrong one.
/// Returns whether there was any.
bool unshadow(const Index& index, FreshNames& names);

/// Makes initializers of some tensors, whose names the nodes already read. A sealed subgraph gets copies of
/// its own, and the main graph gets the rest.
void add_initializers(onnx::ModelProto& model, std::vector<TensorProto> tensors, FreshNames& names);

/// Lists each initializer among its graph's inputs, if the model's IR version needs that. Returns how many
/// were missing.
int list_initializers(onnx::ModelProto& model);

/// Changes a model's IR version. Its weights stay constants, and do not become the defaults of inputs.
void set_ir_version(onnx::ModelProto& model, std::int64_t version);

}  // namespace onnx_lsp
