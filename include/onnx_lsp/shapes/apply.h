#pragma once

// Infers the outputs of one node from its inputs.

#include <optional>
#include <vector>

#include "onnx_lsp/operators/registry.h"

namespace onnx_lsp {

/// Infers the outputs of a node that has passed its operator's signature. It applies the type constraints,
/// our rule and libonnx's inference, in that order. Without `attributes`, it applies only the type
/// constraints. Throws `Fault` if the node cannot run.
std::vector<Facts> apply_operator(const Node& node, const NodeFacts::Inputs& inputs,
                                  const std::optional<NodeFacts::Attributes>& attributes,
                                  Evaluator& evaluator, const Registry& registry);

/// Infers a node that is yet to be put in a model, and has no subgraph. A size that depends on data stays
/// unknown. Throws `Fault` if the node does not fit its schema, or cannot run.
std::vector<Facts> infer_alone(const Node& node, const NodeFacts::Inputs& inputs, const Registry& registry);

/// Gives each unknown of a node's output a cause: that of an input whose shape is unknown, or else the node.
void blame(const Node& node, const NodeFacts::Inputs& inputs, Facts& output);

}  // namespace onnx_lsp
