#pragma once

// Turns the floats of a model into float16, but for those that need the range or the precision of float32.

#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// A node that is to compute in float16, or only to have its weights stored so.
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
void prepare_for_float16(Draft& draft);
/// Lists the nodes of a prepared draft that are not known to need float32. `samples` are runs of its model.
Float16Plan plan_float16(const Draft& draft, std::span<const RunResults> samples,
                         const ShouldStop& should_stop);
/// Drops from a plan each group of neighbouring nodes that would gain less than the casts around it cost.
Float16Plan without_light_groups(const Draft& draft, Float16Plan plan);
/// Makes the nodes of a plan, or of any part of one, compute in float16. Each graph keeps the types of its
/// inputs and outputs.
void convert_to_float16(Draft& draft, const Float16Plan& plan);

/// Copies a converted model, so that ONNX Runtime's CPU provider rounds each float16 value as a GPU does. It
/// would otherwise keep float32 between the nodes, and hide an overflow. The values that were float16 in
/// `original` are left alone. Returns nothing if there are no others.
std::optional<Model> with_forced_rounding(const Snapshot& converted, const Snapshot& original);

}  // namespace onnx_lsp
