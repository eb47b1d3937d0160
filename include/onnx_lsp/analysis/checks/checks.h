#pragma once

// Finds the faults of a model. Each family of checks has a file of its own.

#include <absl/functional/function_ref.h>

#include <vector>

#include "onnx_lsp/model/splice.h"
#include "onnx_lsp/shapes/inference.h"
#include "onnx_lsp/support/file.h"

namespace onnx_lsp {

using Diagnostics = std::vector<Diagnostic>;

/// The nodes that checks look at. A node that they pass is not looked at again until a splice changes it.
struct Suspects {
  /// The nodes, in the order of their ids.
  std::vector<const Node*> nodes;
  /// The scopes in which two nodes may have one name.
  absl::flat_hash_set<const Scope*> scopes;
};

/// The first node of each name, for each scope.
using NodeNames = absl::flat_hash_map<const Scope*, absl::flat_hash_map<std::string_view, const Node*>>;

/// What some checks have found.
struct Verdict {
  Diagnostics found;
  /// What the next checks must look at again. That includes what was at fault and has no diagnostic of its
  /// own. The nodes are in no order.
  Suspects again;
};

/// Runs all checks on a model, and after a splice on what that may have changed.
class Checks {
 public:
  Checks(const Index& index, const Registry& registry);

  /// Notes a splice of the index. Returns whether the weights that the model refers to are as they were.
  bool note(const Splice& splice);
  /// Finds every fault of the model. `is_whole` is false if part of the model's text does not parse. `infer`
  /// is called for the faults that inference finds. Where there are many nodes to look at, the other checks
  /// run meanwhile, on another thread.
  Diagnostics run(bool is_whole, absl::FunctionRef<const Diagnostics&()> infer);

 private:
  const Diagnostics& check_all_tensors();
  void check_flow(bool is_whole, Verdict& verdict);

  const Index& index_;
  const Registry& registry_;
  Suspects suspects_;
  /// The names are up to date for each scope that is not among the suspects.
  NodeNames node_names_;
  // Each of these lists is kept until a splice may have changed it.
  std::optional<Diagnostics> of_functions_;
  std::optional<Diagnostics> of_tensors_;
  /// The paths at which the weights were sought.
  FileStamps weight_files_;
};

// Each of the checks below finds the faults of one family.

/// Checks how values and nodes are named and connected. It lists the `names` of each suspect scope afresh.
void check_structure(const Index& index, const Suspects& suspects, NodeNames& names, Verdict& verdict);
/// Checks that no function is defined twice, or leads back to itself.
Diagnostics check_functions(const Index& index);
/// Checks the model's IR version and opsets, and that each node names an operator that exists in them.
void check_operators(const Index& index, const Registry& registry, const Suspects& suspects,
                     Verdict& verdict);
/// Reports the nodes, initializers and inputs that no output depends on, and the functions that nothing
/// calls.
void check_unused(const Index& index, Diagnostics& found);
/// Reports the quantised layers that a runtime computes in float, and the pairs that lead to no integer
/// kernel.
void check_quantization(const Index& index, Diagnostics& found);
/// Checks that each tensor's data fits its shape and is where the model says, without reading any weight.
/// Returns the paths at which it sought them.
FileStamps check_tensors(const Index& index, Diagnostics& found);
/// Whether a node has a tensor that `check_tensors` finds at fault, or looks for in a file.
bool has_tensor_to_check(const NodeProto& node);

}  // namespace onnx_lsp
