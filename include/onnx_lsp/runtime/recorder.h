#pragma once

#include <unordered_map>
#include "onnx_lsp/runtime/comparison.h"
#include "onnx_lsp/runtime/non_finite.h"
#include "onnx_lsp/runtime/observing.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Looks at each value of a run as it is made, and keeps only what the results need.
class Recorder {
 public:
  /// Records into `results`, which must have the run's sizes. `comparison` may be null. Unless the run
  /// `sees_inside` subgraphs and functions, a node that has those answers for all that is made in them.
  Recorder(const Snapshot& snapshot, const RunRequest& request, Comparison* comparison, RunResults& results,
           bool sees_inside);

  void see(const Value& value, const TensorView& tensor);
  /// Records that the runtime failed with this message, at the node that it names and with what went into
  /// that.
  void fail(std::string_view message);
  /// Settles the findings once the run has ended, and writes the values that are to be saved.
  void finish();

 private:
  struct Places {
    NonFinite places;
    /// How many uses of the value are still to run. The places are forgotten after the last.
    size_t uses;
  };

  /// Gives what a value held when it was last made, or for a stored one what it always holds. It is null if
  /// unknown.
  const Observed* last_seen(const Value& value);
  /// Spells a node's inputs as they last were.
  std::string inputs_text(const Node& node, bool with_elements);
  /// Whether a node comes before the first that is known to have made a NaN or an infinity.
  [[nodiscard]] bool may_be_first(const Node& node) const;
  void look_for_non_finite(const Value& value, const TensorView& tensor, const Observed& seen);
  void suspect(const Value& value, const Observed& seen, const NonFinite& places);
  void blame_given_values();
  void check_shape(const Value& value, const Observed& seen);
  void save() const;

  const Snapshot& snapshot_;
  const RunRequest& request_;
  Comparison* const comparison_;
  RunResults& results_;
  const bool sees_inside_;
  /// Whether each node has an input's data flowing through it, by node id.
  const std::vector<bool> is_data_;
  /// What was seen the last time of each value that is made more than once, or is stored.
  std::unordered_map<const Value*, Observed> last_;
  /// Where each value that is not finite was so, the last time that it was made.
  std::unordered_map<const Value*, Places> places_;
  /// The last contents of each value that is to be saved.
  std::map<size_t, TensorProto> saved_;
  absl::flat_hash_set<const Value*> misshapen_;
  bool has_seen_non_finite_ = false;
  /// Whether an input has another shape than the model declares, so that no inferred shape need hold.
  bool has_undeclared_input_ = false;
};

/// Gives the node of the main graph under which a node runs: itself, or one that holds it or first calls it.
const Node* top_node_of(const Node& node);
/// Whether every output of the main graph that was seen is finite.
bool are_outputs_finite(const Index& index, const RunResults& results);

}  // namespace onnx_lsp
