#pragma once

// Declares the steps that take one node of the default domain to another opset.

#include "onnx_lsp/editing/node_writer.h"

namespace onnx_lsp {

/// Refuses a node that an opset cannot express. `what` is the thing that it has no way to say.
[[noreturn]] void refuse_at_opset(const Node& node, int opset, std::string_view what);

// Each step below looks at one node, on its way to `opset`. It returns true if it has put other nodes in its
// place, which are still of the model's own opset. It throws `Refusal` if the node can be seen to have no
// way.

/// Puts the nodes of its definition in the place of a node, if its operator has one.
bool spell_out(Draft& draft, const Node& node);
/// Spells out a normalisation that the opset lacks. The standard's definitions subtract the square of the
/// mean from the mean of the squares, which cancels badly.
bool expand_normalization(Draft& draft, const Node& node, int opset);
/// Spells out an Attention as ONNX Runtime computes it, which is not always as the standard defines it.
bool expand_attention(Draft& draft, const Node& node, int opset);
/// Spells out an AffineGrid, whose definition loses a batch of 1.
bool expand_affine_grid(Draft& draft, const Node& node, int opset);
/// Spells out one of the experimental operators that opset 10 dropped.
bool expand_retired(Draft& draft, const Node& node, int opset);
/// Has other operators do what an older version of the node's own cannot.
bool substitute_older(Draft& draft, const Node& node, int opset);
/// Takes `ceil_mode` from a pool, where the opset lacks it or gives it another meaning.
bool adapt_pool(Draft& draft, const Node& node, int opset);
/// Brings a Resize to a form that the opset has too.
bool reform_resize(Draft& draft, const Node& node, int opset);

/// Writes a Resize or an Upsample as the opset has it. `made` is the node so far.
void adapt_resize(Draft& draft, const Node& node, int opset, NodeProto& made);
/// Records the edits that write a node as the opset has it. `target` is its operator's schema there, and is
/// null if the operator has another name there.
void adapt_node(Draft& draft, const Node& node, const onnx::OpSchema* target, int opset);

}  // namespace onnx_lsp
