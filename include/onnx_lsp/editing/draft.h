#pragma once

// Holds a model while it is rewritten. A pass reads the model and its facts, and records edits, which take
// effect together at the next commit. So what a pass reads never changes under it.

#include <onnx/defs/attr_proto_util.h>

#include "onnx_lsp/analysis/constants.h"
#include "onnx_lsp/editing/change_set.h"
#include "onnx_lsp/editing/input_symbols.h"
#include "onnx_lsp/editing/outcome.h"
#include "onnx_lsp/shapes/memo.h"
#include "onnx_lsp/snapshot/snapshot.h"
#include "onnx_lsp/transform/inlining.h"

namespace onnx_lsp {

using Names = std::vector<std::string>;

/// A model, what is known of it, and the edits that are yet to be made to it.
///
/// The facts are fit to rewrite by. They trust no declared shape but those of the inputs, take no input's
/// default for its value, hold for an empty cache too, and do not take two axes of one name to be equal.
class Draft : public ChangeSet {
 public:
  /// A model, with what has been done to it.
  struct State {
    Model model;
    Changes changes;
    Notes notes;

    [[nodiscard]] State copy() const { return {model.copy(), changes, notes}; }
  };

  Draft(State state, ShouldStop should_stop);

  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] const Index& index() const { return *index_; }
  [[nodiscard]] const Inference& inference() const { return inference_; }
  [[nodiscard]] Constants constants() const { return {*index_, inference_}; }
  /// Infers the model as its inputs are declared: axes of one name are equal, unless one input has the name
  /// twice, as exporters do who give every free size the same one.
  [[nodiscard]] Inference infer_as_declared() const;
  /// Infers the model with the inputs' own names for their sizes, as the user knows them.
  [[nodiscard]] Inference infer_by_names() const;
  /// Takes all axes of this name to be of one size, from the next inference on.
  void trust_name(const std::string& name) { symbols_.trust(name); }
  [[nodiscard]] std::int64_t opset() const;
  /// Gives a value's facts. Nothing is known of a null value.
  [[nodiscard]] const Facts& facts(const Value* value) const { return constants().facts(value); }
  /// Gives the contents of a value, if they are all integers.
  [[nodiscard]] std::optional<Integers> integers(const Value* value) const;
  /// Reads the tensor of numbers that a value always is, if it has no more than `most_bytes`.
  [[nodiscard]] std::optional<TensorProto> constant(const Value* value,
                                                    std::uint64_t most_bytes = UINT64_MAX) const {
    return constants().read(value, most_bytes);
  }
  /// Gives the default of an input of the main graph, as it is stored, or null if the value has none.
  [[nodiscard]] const TensorProto* default_of(const Value& value) const;
  /// Gives the number that each element of a value is, if there is one.
  [[nodiscard]] std::optional<double> uniform(const Value* value) const { return constants().uniform(value); }

  /// Calls a rule that may edit a node, and gives its answer. The rule is not called for a node that is
  /// unused, not understood or already edited. If it would edit another node that is already edited, all that
  /// it has recorded is forgotten, and it finds the nodes as they then are after the next commit.
  bool try_rule(const Node& node, absl::FunctionRef<bool()> rule);

  // An operator that is not of the default domain is named with its domain, as in `com.microsoft.FusedConv`.
  // The model then imports that domain.

  /// Has a node run an operator on these inputs, with no attributes. It keeps its results and metadata.
  NodeProto& become(const Node& node, std::string_view op, const Names& inputs);
  /// Adds a node before `node`, and gives the name of its one result.
  std::string insert(const Node& node, std::string_view op, const Names& inputs,
                     const std::vector<AttributeProto>& attributes = {});
  /// Makes a node as `insert` does, in the module of `node`, and leaves it to the caller to add.
  NodeProto new_node(const Node& node, std::string_view op, const Names& inputs,
                     const std::vector<AttributeProto>& attributes = {});
  /// Drops a node, and has other values take the names of its results. An empty name is for an unused one.
  void replace_results(const Node& node, const Names& results);
  /// Gives the nodes that have been added before a node since the last commit.
  [[nodiscard]] std::span<const NodeProto> inserted_before(const Node& node) const;
  /// Adds an initializer where the nodes that read it can see it, and gives its name. A large one goes to
  /// disk.
  std::string add_constant(const std::string& stem, TensorProto tensor);
  std::string add_integers(const Integers& numbers, bool is_scalar = false);
  std::string add_number(double number, int dtype);
  /// Has the uses of a value read another name. No scope may return the value.
  void redirect(const Value& value, std::string name) { redirections_[&value] = {std::move(name), turn_}; }
  /// Gives the name that the uses of a value will read.
  [[nodiscard]] std::string name_of(const Value& value) const {
    return resolved(*value.scope, std::string(value.name));
  }
  /// Has `source` stand for a node's first result, which is equal to it. Returns false if that saves nothing.
  bool bypass(const Node& node, const Value& source);
  /// Has a tensor stand for a result that always is that tensor. Returns false if it cannot.
  bool fold(const Value& result, TensorProto tensor);
  FreshNames& names();

  /// Makes the edits, drops what they leave unused, and infers the model again. With `drops_all_unused`, what
  /// was unused before goes too. Returns false, having done nothing, if nothing would change.
  bool commit(bool drops_all_unused = false);
  /// Changes the model as a whole, and infers it afresh. No edit may be waiting.
  void edit(const std::function<void(Model&)>& change);
  /// Copies the state as it was at the last commit.
  [[nodiscard]] State copy() const;
  /// Goes back to a state, and forgets the edits that are waiting.
  void restore(State state);
  /// Gives the state away, which ends the use of the draft.
  State release();

  /// Counts a change for the report, and returns true. A rule does so after its last edit.
  bool count(std::string_view change, int times = 1);
  /// Has the changes that are counted from now on start with the name of a step, unless that is empty.
  void name_step(std::string_view name) { step_ = name; }
  [[nodiscard]] bool has_changed() const { return !changes_.empty(); }
  /// Leaves a warning for the user.
  void note(std::string text) { notes_.push_back(std::move(text)); }

 private:
  struct Redirection {
    std::string name;
    int turn = 0;
  };

  void set_operator(NodeProto& node, std::string_view op);
  void discard_edits();
  void analyse();
  void show_defaults(Model& model) const;
  [[nodiscard]] std::string resolved(const Scope& scope, std::string name) const;
  void resolve_inputs(const Scope& scope, NodeProto& node) const;
  void resolve_all();
  [[nodiscard]] absl::flat_hash_set<std::string> unused_names() const;

  Model model_;
  Changes changes_;
  std::string_view step_;
  Notes notes_;
  const ShouldStop should_stop_;
  std::optional<Index> index_;
  InputSymbols symbols_;
  /// What each node's rule gave, so that a commit runs only the rules of the nodes whose inputs it has
  /// changed.
  Memo memo_;
  Inference inference_;
  /// The inputs' defaults, which are kept out of the model so that nothing is concluded from them.
  std::vector<TensorProto> defaults_;
  std::optional<FreshNames> names_;
  int turns_ = 0;
  absl::flat_hash_map<const Value*, Redirection> redirections_;
  std::vector<TensorProto> added_;
  /// The name of each list of integers that is among the added tensors, with whether it is a scalar.
  absl::flat_hash_map<std::pair<Integers, bool>, std::string> added_integers_;
};

/// Drops the nodes, initializers, declarations and functions that no output needs, and counts the nodes. The
/// values with the names in `kept` are taken to be needed.
int drop_unused(Model& model, const absl::flat_hash_set<std::string>& kept);

}  // namespace onnx_lsp
