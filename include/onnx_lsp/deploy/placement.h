#pragma once

// Decides from a target's table where each node of a model runs.

#include "onnx_lsp/deploy/table.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Why a target does not take some nodes, which have one operator and fail one condition.
struct Misfit {
  /// `cpu_fallback`, or the code of a refusal.
  Code code;
  Severity severity = Severity::Error;
  /// Says what the target does with a node, and why.
  std::string message;
  /// The nodes in the model's order, or none if the fault is in the model's header.
  std::vector<const Node*> nodes;
  Part part;
  /// Whether the nodes would be taken at fixed sizes, as far as is known.
  bool needs_sizes = false;

  [[nodiscard]] bool is_fallback() const;
  /// Gives the message with the number of nodes.
  [[nodiscard]] std::string summary() const;
};

/// Sorts the nodes of a model into kinds that no table can tell apart, so that each kind is judged once.
class NodeKinds {
 public:
  NodeKinds(const Index& index, const Inference& inference);

  [[nodiscard]] const Index& index() const { return index_; }
  /// A flag for each node id, which is set unless the node only computes shapes or constants.
  [[nodiscard]] const std::vector<bool>& is_data() const { return is_data_; }
  /// Lists what a target does not take, in the order of the first nodes. A condition that is not known to
  /// fail is taken to hold.
  [[nodiscard]] std::vector<Misfit> misfits(const TargetTable& table) const;

 private:
  const Index& index_;
  const Inference& inference_;
  const std::vector<bool> is_data_;
  std::vector<std::vector<const Node*>> kinds_;
};

/// Reports each kind of misfit once, at its first node, or with `is_by_node` at each of its nodes.
std::vector<Diagnostic> check_tables(const Snapshot& snapshot, const TargetTables& tables, bool is_by_node);

}  // namespace onnx_lsp
