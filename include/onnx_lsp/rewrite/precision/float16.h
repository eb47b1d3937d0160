#pragma once

// Turns the floats of a model into float16 or bfloat16, whichever a request has as its `float_dtype`, but for
// those that need the range or the precision of float32.

#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// A node that is to compute in 16 bits, or only to have its weights stored so.
struct HalvedNode {
  /// The node's id, which is the same in each draft of one model.
  size_t id = 0;
  std::string op;
  bool is_layer = false;
  /// The bytes of the float32 weights that it reads.
  std::uint64_t weight_bytes = 0;
  /// Whether this is about the weights alone. They are cast up again if the node stays in float32.
  bool is_weights_only = false;
};
using Float16Plan = std::vector<HalvedNode>;

/// Inlines a draft's functions, and drops the casts that would hide a value's dtype from the conversion.
/// Unless the request names an opset, it also goes to one whose layers take bfloat16.
void prepare_for_float16(Draft& draft, const RewriteRequest& request);
/// Lists the nodes of a prepared draft that are not known to need float32. `samples` are runs of its model,
/// and `is_pinned` has a flag for each node id.
Float16Plan plan_float16(const Draft& draft, const RewriteRequest& request,
                         std::span<const RunResults> samples, const std::vector<bool>& is_pinned,
                         const ShouldStop& should_stop);
/// Drops from a plan each group of neighbouring nodes that would gain less than the casts around it cost.
Float16Plan without_light_groups(const Draft& draft, Float16Plan plan);
/// Makes the nodes of a plan, or of any part of one, compute in 16 bits. Each graph keeps the types of its
/// inputs and outputs, but for the main graph if the request converts those.
void convert_to_float16(Draft& draft, const RewriteRequest& request, const Float16Plan& plan);

}  // namespace onnx_lsp
