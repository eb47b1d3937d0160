#pragma once

// Measures what it costs that a target does not take all of a model.

#include "onnx_lsp/deploy/placement.h"

namespace onnx_lsp {

/// How the data nodes of the main graph divide between a target and the CPU.
struct Partitioning {
  std::string target;
  size_t on_cpu = 0;
  size_t refused = 0;
  /// The number of parts that the target runs, with a trip to the CPU between each and the next.
  size_t partitions = 0;
  /// The target's share of the multiply-accumulates, if the model has any that are known.
  std::optional<double> macs_share;
  /// The bytes of the inner values that go from one side to the other, as far as they are known.
  std::int64_t crossing_bytes = 0;
  /// The sizes at which the last two were counted.
  Bindings sizes;
};
std::vector<Partitioning> partition(const Snapshot& snapshot, const TargetTables& tables);

/// Spells the partitionings as a table, in Markdown or for a terminal.
std::string partitions_page(const std::vector<Partitioning>& all, bool is_markdown);

/// Gives 1 for each node id that a target does not take, and 0 for any other.
std::vector<double> nodes_off_target(const Snapshot& snapshot, const TargetTable& table);

}  // namespace onnx_lsp
