#pragma once

// Tries a quick fix before it is offered, by analysing the model that it would give.

#include <optional>

#include "onnx_lsp/editing/change_set.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// What the changes of a fix do to a model's errors and warnings. A fault that is new may be the doing of the
/// edits, or may have been hidden behind the one that they mend, so each fix judges which kinds are its own.
struct Aftermath {
  /// Whether the fault that the changes were to mend is still there.
  bool fault_stays = false;
  /// Whether the mended node has any fault, old or new.
  bool is_node_faulty = false;
  /// The codes of the new faults at the mended node, and at the nodes that the changes put before it.
  std::vector<Code> at_node;
  /// The codes of the new faults in the declarations of the mended node's results.
  std::vector<Code> at_results;
  /// The codes of all other new faults.
  std::vector<Code> elsewhere;

  /// Whether the fault goes, and none comes at the node or its results.
  [[nodiscard]] bool mends_node() const { return !fault_stays && at_node.empty() && at_results.empty(); }
};

/// Whether a diagnostic's code is for a fault in types, which no shape has a part in.
bool is_type_fault(const Code& code);

/// Gives a copy of a model with some changes made.
Model changed_copy(const Model& model, ChangeSet changes);

/// Tries fixes on copies of a model. One request has one of these, which limits the work that it may do.
class Trials {
 public:
  explicit Trials(const Snapshot& snapshot) : snapshot_(snapshot) {}

  /// Analyses the model with the changes made, which may add nodes only before the faulty one. Returns
  /// nothing once the limit on work is reached.
  std::optional<Aftermath> run(const Diagnostic& fault, const ChangeSet& changes);

 private:
  /// Tells a fault from others, in the model and in its copies.
  struct Place {
    std::string_view code;
    size_t scope = SIZE_MAX;
    /// The position of the fault's node, or -1 if it has none.
    int position = -1;
    Role role = Role::Whole;
    int index = 0;
    /// The name of the attribute or of the declared value.
    std::string name;

    auto operator<=>(const Place&) const = default;
  };
  static Place place_of(const Index& index, const Diagnostic& fault);

  const Snapshot& snapshot_;
  size_t bytes_analysed_ = 0;
  /// The faults of the unchanged model. Like those of a trial, they are found with no dimension bound.
  std::optional<std::map<Place, int>> before_;
};

}  // namespace onnx_lsp
