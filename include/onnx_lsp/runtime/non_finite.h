#pragma once

// Tells the NaNs and infinities that a node made from those that it only passed on, by their places.

#include "onnx_lsp/runtime/inputs/arrays.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Which elements of a tensor are not finite.
struct NonFinite {
  explicit NonFinite(const TensorView& tensor);

  std::vector<std::int64_t> shape;
  std::vector<bool> is_nan;
  /// This is set for a NaN too.
  std::vector<bool> is_non_finite;
};

/// The elements of a result that are not finite, though no input explains that.
struct NewNonFinite {
  /// The NaNs that were computed from no NaN.
  std::int64_t nans = 0;
  /// The infinities that were computed from finite elements alone.
  std::int64_t infinities = 0;
};

/// Counts what a node made in one of its results. `inputs` has an entry for each of the node's inputs, which
/// is null if that input is finite. Where it is not known which elements of an input go into an element of
/// the result, all are taken to.
NewNonFinite find_new_non_finite(const Snapshot& snapshot, const Node& node, const NonFinite& result,
                                 std::span<const NonFinite* const> inputs);

}  // namespace onnx_lsp
