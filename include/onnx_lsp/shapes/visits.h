#pragma once

// Lets a run of inference after a splice pass over the nodes that would do just what they did before.

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "onnx_lsp/model/splice.h"
#include "onnx_lsp/shapes/frame.h"
#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// Ends a run after a splice, when only a run of the whole model can give the right result.
struct StartOver {};

/// Keeps each time that inference ran a scope: once for the main graph, and once for each call of a function
/// or pass over a subgraph. In the first run every node is due. In a later one, a node is due if it is new,
/// if an input has changed, or if it was busy, which means that it did more than give its results. So all
/// diagnostics are found again, in their order, and the facts of the nodes that are not due stand.
class Visits {
 public:
  /// How a run has come to a scope. If that differs from the last run, all of the scope's nodes are due.
  struct Entrance {
    /// The frame, without its attributes.
    Frame frame;
    /// The attributes that a call gives, and whether it leaves out each input.
    NodeFacts::Attributes attributes;
    std::vector<bool> is_omitted;

    bool operator==(const Entrance&) const = default;
  };

  /// What a run has found of a value.
  struct Found {
    const Facts& facts;
    FactsClass number = 0;
    bool is_as_declared = false;
  };

  /// `result` has the facts of the main graph's values. The first run fills in all of it by itself.
  Visits(const Index& index, const FactsClasses& classes, Inference& result);

  /// Begins a run after a splice.
  void start_update(const Splice& splice);
  /// Ends such a run, and puts into the result what has changed of subgraphs and functions.
  void finish_update();
  [[nodiscard]] bool is_updating() const { return is_updating_; }
  /// Notes that the run depends on more than is kept here. This ends a run after a splice, with `StartOver`.
  void give_up();
  [[nodiscard]] bool has_given_up() const { return has_given_up_; }

  /// Whether a function that is inferred by itself has anything that is due.
  [[nodiscard]] bool is_due(const Scope& function) const;
  /// Begins a visit. Returns whether all of its inputs and initializers are due. Those of its inputs that it
  /// is given always are.
  bool enter(const Scope& scope, Entrance entrance);
  /// Notes that an input or an initializer of the scope is busy.
  void keep_givens_due() { running_.back().visit->has_busy_givens = true; }
  /// Gives the next node that is due in the visit, or null if there is none.
  const Node* next_node();
  /// Notes something that the node does to all later ones, such as making a symbol. A later run starts over
  /// unless the node does the same in it.
  void note_lasting(std::string_view what) { running_.back().lasting.append(what).push_back('\n'); }
  void finish_node(bool is_busy);
  void leave();

  /// Gives what the visits that are running have found of a value that is ready.
  [[nodiscard]] Found find(const Value& value) const;
  /// Keeps what the innermost visit has found of one of its values. If that is new, the value's uses are due.
  void keep(const Value& value, const Found& found);

 private:
  struct Visit;

  struct Slot {
    /// The facts, or null if they are those of the class.
    std::unique_ptr<const Facts> own;
    FactsClass number = 0;
    bool is_as_declared = false;
  };

  /// What a node did in a visit, beside giving its results.
  struct Record {
    std::string lasting;
    std::vector<std::unique_ptr<Visit>> visits;
  };

  struct Visit {
    const Scope* scope = nullptr;
    /// The visit and the node that led to this one, and how many others that node led to first.
    Visit* parent = nullptr;
    const Node* owner = nullptr;
    size_t ordinal = 0;
    Entrance entrance;
    absl::flat_hash_map<const Value*, Slot> slots;
    absl::flat_hash_map<const Node*, Record> records;
    /// The nodes that are due in the next visit. There may be repeats.
    std::vector<const Node*> due;
    bool has_busy_givens = false;
  };

  struct Running {
    Visit* visit = nullptr;
    /// The visit, if it is not kept.
    std::unique_ptr<Visit> passing;
    bool is_whole = false;
    /// A heap of the nodes that are due, with the first on top. It is not used if all are.
    std::vector<const Node*> queue;
    const Node* node = nullptr;
    /// What the node has done so far.
    std::string lasting;
    size_t visit_count = 0;
  };

  [[nodiscard]] Found found_in(const Visit& visit, const Value& value) const;
  /// Gives the place in which the next visit is kept, which is empty if it is new.
  std::unique_ptr<Visit>& place_of_next(const Scope& scope);
  /// Makes a node due in the visits to its scope that `owner` has led to from `visit`, at any depth.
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
