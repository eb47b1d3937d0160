#pragma once

// Turns the floats of a model into float16, but for those that need the range or the precision of float32.

#include "onnx_lsp/rewrite/draft.h"

namespace onnx_lsp {

/// A node that computes in float16 after the conversion.
struct HalvedNode {
  /// The node's id in the index of the draft as it was before the conversion.
  size_t id = 0;
  std::string op;
  /// The bytes of the float32 weights that it reads.
  std::uint64_t weight_bytes = 0;
};

/// What a conversion is told beside the model.
struct Float16Options {
  /// A run of the draft's model on the user's inputs, or null.
  const RunResults* samples = nullptr;
  /// The ids of further nodes to keep in float32. Keeping a node never makes another float16.
  absl::flat_hash_set<size_t> kept;
  ShouldStop should_stop;
};

/// Converts a draft whose functions are inlined, and lists the nodes that it made float16, in order.
std::vector<HalvedNode> convert_to_float16(Draft& draft, const Float16Options& options);

}  // namespace onnx_lsp
