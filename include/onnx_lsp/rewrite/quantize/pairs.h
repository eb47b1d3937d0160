#pragma once

// Decides which values pass through a QuantizeLinear and a DequantizeLinear as soon as they are made. A
// runtime has an integer kernel for a convolution only with such a pair on either side. The nodes between two
// such layers get pairs too where it has kernels for them, so that the data stays in bytes.

#include "onnx_lsp/rewrite/quantize/calibration.h"

namespace onnx_lsp {

/// Each paired value, with the one whose range it takes. That is another where the node only copies elements.
using PairedValues = absl::flat_hash_map<const Value*, const Value*>;

/// `is_integer` has a flag for each node id, which is set for the layers with calibrated inputs. `may_pair`
/// says whether any other node may give its result in bytes.
PairedValues find_paired_values(const Draft& draft, const std::vector<bool>& is_integer,
                                absl::FunctionRef<bool(const Node&, const Value&)> may_pair);

/// Gives the value that has the pair of a node's result. It is that of a Relu, or a Clip from 0, that alone
/// reads the result, since a runtime drops such a node before a QuantizeLinear that clips as it does.
const Value& after_clamp(const Draft& draft, const Node& node);

/// The scale and the zero point of a value in uint8.
struct ByteGrid {
  float scale = 1;
  int zero_point = 0;
};
/// Gives the finest grid that covers an interval.
ByteGrid grid_over(Interval interval);
/// Gives the grid for a paired value. It covers only what the nodes that read the value can tell apart.
ByteGrid grid_of_result(const Draft& draft, const Value& value, const ValueStatistics& statistics);

}  // namespace onnx_lsp
