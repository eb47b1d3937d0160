#pragma once

// One run of inference. run_scopes.cpp walks the scopes and calls, run_nodes.cpp gives each node's results
// their facts, and run_services.cpp has what rules may ask of the run.

#include "onnx_lsp/shapes/calls.h"
#include "onnx_lsp/shapes/findings.h"
#include "onnx_lsp/shapes/memo.h"
#include "onnx_lsp/shapes/visits.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {

/// What a run of inference hands on to the next, if that is a run after a splice.
struct InferenceState {
  InferenceState(const Index& index, const AnalysisOptions& options)
      : symbols(index, options, result), budget(evaluation_budget + std::ssize(index.nodes())) {}

  Inference result;
  Symbols symbols;
  /// How many more nodes may be inferred.
  std::int64_t budget;
  /// The facts of the main graph's inputs.
  std::vector<Facts> inputs;
  /// The number of each chain of calls, by that of the chain around its last call, and by that call.
  absl::flat_hash_map<std::pair<std::int64_t, const Node*>, std::int64_t> instances;
  /// The symbols for sizes that depend on data, by their node, their chain of calls and their stem.
  absl::flat_hash_map<std::tuple<const Node*, std::int64_t, std::string>, Dim> symbol_of;
  /// It is null if no splice will follow.
  std::unique_ptr<Visits> visits;
};

class InferenceRun final : public Evaluator {
 public:
  InferenceRun(const Index& index, const AnalysisOptions& options, Memo& memo, InferenceState& state);
  Inference infer();
  /// Goes on from the last run, whose result and memo are as it left them. It may throw `StartOver`.
  Inference update(const Splice& splice);
  /// Runs one function of this run's model for a node of another model, and gives its outputs.
  std::vector<Facts> infer_for(NodeFacts& outer, const Scope& function);

  std::vector<Facts> run(const Scope& body, std::span<const Facts> inputs, Pass pass) override;
  Facts declared_input(const Scope& body, size_t position) override;
  Facts constant(const TensorProto& tensor) override;
  Dim new_symbol(const Node& node, std::string_view stem, std::int64_t least) override;
  [[nodiscard]] bool is_certain() const override { return frame_.is_certain; }
  void assume(const Dim& dim, std::int64_t least) override;
  bool has_time(const Node& loop) override;
  void reach(const Node& node, Limit limit) override;
  [[nodiscard]] bool gathers_conditions() const override;
  void require(const Node& node, const Condition& condition) override;
  const Facts& facts_behind(const Value& value) override;
  bool is_batch(const Dim& symbol) override;
  bool has_traced_outputs() override;
  void swallow(const Node& node, std::string message) override;
  void dispute(const Node& node, int output, const Facts& theirs) override;
  void pin(const Node& node, const Dim& formula, std::int64_t size, bool or_one) override;

 private:
  struct NodeState {
    bool is_checked = false;
    /// Whether the node has passed its schema, and whether that check or the one of a call found a fault.
    bool is_usable = false;
    bool is_faulty = false;
  };

  [[nodiscard]] bool is_updating() const { return visits_ != nullptr && visits_->is_updating(); }
  [[nodiscard]] size_t side_effect_count() const { return side_effects_ + findings_.count(); }
  void give_up_visits();
  /// Gives what the run has found of a value that is ready.
  [[nodiscard]] Visits::Found found(const Value& value) const;
  void run_functions();
  void run_main();
  [[nodiscard]] Visits::Entrance entrance_to(const Scope& scope) const;
  /// Gives facts to a scope's inputs, and to its initializers too if `has_initializers` is set.
  void run_inputs_and_initializers(const Scope& scope, std::span<const Facts> inputs, bool has_initializers);
  /// Runs what is due of a scope.
  void visit(const Scope& scope, std::span<const Facts> inputs);
  std::vector<Facts> run_scope(const Scope& scope, std::span<const Facts> inputs);
  Facts initializer_facts(const Value& value);
  /// An input's initializer is its default. It is taken as the input's value unless the input is dynamic.
  Facts input_facts(const Value& value, const Facts& given);
  /// What follows from the inputs outranks a declaration, which fills in the rest.
  void assign(const Value& value, Facts facts, FactsClass known_class = 0);
  /// Gives the facts of a node's input, or null if the input is omitted.
  const Facts* input_of(const Node& node, int position) const;
  NodeFacts::Inputs inputs_of(const Node& node) const;
  /// Resolves a node's attributes. Returns nothing if one refers to an attribute of a function that is not
  /// being called, or is a list that the text leaves out.
  std::optional<NodeFacts::Attributes> attributes_of(const Node& node) const;
  bool consider(const Node& node);
  void run_node(const Node& node);
  void observe(const Node& node) const;
  /// Whether the node passes its schema. The first call reports what is wrong.
  bool passes_schema(const Node& node);
  std::vector<Facts> run_operator(const Node& node);
  std::vector<Facts> call(const Node& node);
  std::vector<Facts> enter(const Node& node, const NodeFacts::Inputs& given,
                           NodeFacts::Attributes attributes);

  /// The facts of a value that is undefined, or is not ready.
  static const Facts nothing;

  const Index& index_;
  const AnalysisOptions& options_;
  InferenceState& state_;
  Inference& result_;
  Symbols& symbols_;
  std::int64_t& budget_;
  Visits* const visits_;
  WeightReader weights_;
  Memo& memo_;
  Frame frame_;
  Findings findings_;
  Calls calls_;
  /// The calls that are running, the outermost first.
  std::vector<const Node*> chain_;
  /// The node of another model that this run infers a function for, or null.
  const NodeFacts* outer_ = nullptr;
  /// Counts what a node does or reads beyond its inputs and results, which the memo would leave out.
  size_t unmemoized_effects_ = 0;
  /// Counts the nodes' side effects other than findings. A node that has one is inferred again after every
  /// edit.
  size_t side_effects_ = 0;
  /// The node whose rule was started last.
  const Node* running_ = nullptr;
  std::vector<NodeState> nodes_;
  /// Whether the rule of the node that is running has run a subgraph, by the subgraph's id.
  std::vector<bool> has_run_;
  /// The symbols for sizes that depend on data, each as often as a node has asked for it.
  std::vector<Dim> made_;
  /// Each condition that a node has needed, with whether it is among the result's.
  absl::flat_hash_map<Condition, bool> required_;
  /// Whether the node that is running has needed one of the result's conditions.
  bool has_condition_ = false;
};

}  // namespace onnx_lsp
