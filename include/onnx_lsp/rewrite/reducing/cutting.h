#pragma once

// Makes a model of any set of another's nodes, which reads the values that they had in the whole.

#include "onnx_lsp/rewrite/reducing/reduce.h"

namespace onnx_lsp {

using NodeList = std::vector<const Node*>;

class Cutter {
 public:
  /// Throws `Error` if values are wanted, and the request's inputs do not fit the model.
  Cutter(const Snapshot& whole, const ReduceRequest& request, const RewriteHost& host, int& runs);

  /// Cuts out some nodes of the main graph. What they read from the others becomes an input, or an
  /// initializer if it is computed from weights alone. A run for those values also gets the ones that
  /// `likely` read. Throws `Error` if the type of one is not known.
  Model cut(const NodeList& nodes, bool has_defaults, std::span<const Node* const> likely = {});

 private:
  [[nodiscard]] bool is_weight(const Value& value) const;
  void find_values(std::vector<const Value*> wanted, std::span<const Node* const> likely);

  const Snapshot& whole_;
  const RewriteHost& host_;
  const bool may_run_;
  int& runs_;
  const std::vector<bool> is_weight_node_;
  Tensors feeds_;
  /// The values so far. One that no run has given has no dtype.
  absl::flat_hash_map<const Value*, TensorProto> values_;
};

}  // namespace onnx_lsp
