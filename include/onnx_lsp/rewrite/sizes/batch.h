#pragma once

// Makes the batch size of a model dynamic. The model was exported at one batch size, and its constants may
// have that number baked in. This follows the batch's samples, here called rows, from the inputs to the
// outputs.

#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {

/// Where the batch is in a value. It is folded into `axis`, whose size is `outer * batch * inner` for some
/// `inner`, as after a Reshape to `[heads * batch, …]`. An axis of its own has an `outer` and an `inner`
/// of 1.
struct BatchPlace {
  std::int64_t axis = 0;
  Dim outer = 1;

  bool operator==(const BatchPlace&) const = default;
};

/// The exception for a node whose result for one row would depend on another row, or on their number.
struct RowsMix {
  /// The input in which the batch is in the wrong place, or null if no single input is to blame.
  const Value* input = nullptr;
  std::string reason;
};

/// What a rule gets and gives for one node that reads the batch. It adds the places of the node's results to
/// `places`, and the edits that the node needs to `mends`.
struct BatchStep {
  const Draft& draft;
  const Node& node;
  /// The size of the batch that the model was traced at.
  std::int64_t size = 1;
  /// The place of the batch in each value that has it.
  absl::flat_hash_map<const Value*, BatchPlace>& places;
  /// At a batch of 1, a Reshape may put the batch on several axes. The rule sets `choices` to their number,
  /// and takes the one at `choice`. The search tries the next if a later node mixes the rows.
  size_t choice = 0;
  size_t choices = 1;

  /// An edit that is made once the batch has been followed through the whole graph. `rows` gives the name of
  /// an int64 tensor of the shape [1], which holds the batch size at run time.
  using Mend = std::function<void(Draft& draft, const std::function<std::string()>& rows)>;
  std::vector<Mend> mends;
};

/// Places the batch in a node's results. Throws `RowsMix` if the node mixes rows, or is not known to keep
/// them apart.
void follow_batch(BatchStep& step);

}  // namespace onnx_lsp
