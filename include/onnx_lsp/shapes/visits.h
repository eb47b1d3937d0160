#pragma once

// Makes inference incremental: after an edit has replaced some nodes (a splice), it skips each node that
// would give the same results as before.

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "onnx_lsp/model/splice.h"
#include "onnx_lsp/shapes/frame.h"
#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// The exception that abandons an incremental run, when only inferring the whole model gives the right
/// result.
struct StartOver {};

/// Remembers what inference found in each visit to a scope. There is one visit for the main graph, and one
/// for each call of a function or pass over a subgraph.
///
/// A node is *due* if it must be inferred again. In the first run all are. After an edit, a node is due if it
/// is new, if the facts of an input have changed, or if it had a side effect, such as reporting a fault. So
/// all diagnostics are found again, in their order, while the other nodes keep their facts.
class Visits {
 public:
  /// The context in which a scope is visited. If that differs from the last run, all of the scope's nodes are
  /// due.
  struct Entrance {
    /// Which call this is, and whether the scope is sure to run. Its pointer to attributes is not set.
    Frame frame;
    /// The attributes that a call gives, and whether it leaves out each input.
    NodeFacts::Attributes attributes;
    std::vector<bool> is_omitted;

    bool operator==(const Entrance&) const = default;
  };

  /// A value's facts, their class, and whether its declaration says just those.
  struct Found {
    const Facts& facts;
    FactsClass number = 0;
    bool is_as_declared = false;
  };

  /// `result` has the facts of the main graph's values. The first run fills in all of it by itself.
  Visits(const Index& index, const FactsClasses& classes, Inference& result);

  /// Begins an incremental run, in which the nodes that the splice has added are due.
  void start_update(const Splice& splice);
  /// Ends an incremental run, and copies the changed facts of subgraphs and functions into the result.
  void finish_update();
  [[nodiscard]] bool is_updating() const { return is_updating_; }
  /// Marks the model as one that cannot be inferred incrementally. In an incremental run, throws `StartOver`.
  void give_up();
  [[nodiscard]] bool has_given_up() const { return has_given_up_; }

  /// Whether a function has anything due in its visit without a call.
  [[nodiscard]] bool is_due(const Scope& function) const;
  /// Begins a visit. Returns whether the scope's initializers and declared inputs must be inferred again. The
  /// inputs that a call or a loop passes in always are.
  bool enter(const Scope& scope, Entrance entrance);
  /// Marks the scope's inputs and initializers to be inferred again after every edit, since one had a side
  /// effect.
  void always_infer_inputs() { running_.back().visit->always_infers_inputs = true; }
  /// Gives the next node that is due in the visit, or null if there is none.
  const Node* next_node();
  /// Records an effect of the running node on all later ones, such as making a symbol. An incremental run
  /// starts over if the node's effects then differ.
  void note_global_effect(std::string_view what) {
    running_.back().global_effects.append(what).push_back('\n');
  }
  void finish_node(bool has_side_effects);
  void leave();

  /// Gives the facts of a value whose producer has run, from the current visit or one around it.
  [[nodiscard]] Found find(const Value& value) const;
  /// Stores the facts of a value of the current visit. If they have changed, the nodes that read it become
  /// due.
  void keep(const Value& value, const Found& found);

 private:
  struct Visit;

  struct Slot {
    /// The facts, or null if they are those of the class.
    std::unique_ptr<const Facts> own;
    FactsClass number = 0;
    bool is_as_declared = false;
  };

  /// A node's effects on later nodes, and the visits that it made to subgraphs or to a function.
  struct Record {
    std::string global_effects;
    std::vector<std::unique_ptr<Visit>> visits;
  };

  struct Visit {
    const Scope* scope = nullptr;
    /// The visit and the node from which this visit was made, and its position among that node's visits.
    Visit* parent = nullptr;
    const Node* owner = nullptr;
    size_t ordinal = 0;
    Entrance entrance;
    absl::flat_hash_map<const Value*, Slot> slots;
    absl::flat_hash_map<const Node*, Record> records;
    /// The nodes that are due in the next visit. There may be repeats.
    std::vector<const Node*> due;
    bool always_infers_inputs = false;
  };

  struct Running {
    Visit* visit = nullptr;
    /// Owns the visit, if later runs will not need it.
    std::unique_ptr<Visit> passing;
    bool is_whole = false;
    /// A heap of the nodes that are due, with the first on top. It is not used if all are.
    std::vector<const Node*> queue;
    const Node* node = nullptr;
    /// The running node's effects on later nodes, so far.
    std::string global_effects;
    size_t visit_count = 0;
  };

  [[nodiscard]] Found found_in(const Visit& visit, const Value& value) const;
  /// Gives the stored visit that the running node makes next. It is null if no earlier run made that visit.
  std::unique_ptr<Visit>& place_of_next(const Scope& scope);
  /// Makes a node of a subgraph due in each visit that `owner`, a node of `visit`, has made to it, at any
  /// depth.
  static void make_due_inside(const Visit& visit, const Node& owner, const Node& node);
  void drop(Record& record, size_t first_visit);
  void note_all_changed(const Scope& scope);
  void show(const Scope& scope, const absl::flat_hash_set<const Value*>& values);

  const Index& index_;
  const FactsClasses& classes_;
  Inference& result_;
  /// The visit to the main graph, and those to each function by itself, by the scope's id.
  std::vector<std::unique_ptr<Visit>> roots_;
  std::vector<absl::flat_hash_set<Visit*>> visits_of_;
  size_t visit_count_ = 0;
  bool is_updating_ = false;
  bool has_given_up_ = false;

  // The fields below describe the run that is going on.
  std::vector<Running> running_;
  /// The visit that is running in each scope, by the scope's id.
  std::vector<const Visit*> current_;
  /// The values outside the main graph that have changed in some visit, by their scope.
  absl::flat_hash_map<const Scope*, absl::flat_hash_set<const Value*>> changed_;
};

}  // namespace onnx_lsp
