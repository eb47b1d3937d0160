#pragma once

#include "onnx_lsp/shapes/disputes.h"
#include "onnx_lsp/shapes/frame.h"
#include "onnx_lsp/shapes/symbols.h"

namespace onnx_lsp {

/// Turns what one run of inference finds into diagnostics: it blames the right node, says a thing only once,
/// and lowers the severity where a model may be right after all.
class Findings {
 public:
  /// Starts to collect diagnostics in `result`. `frame` is the run's own, and changes as the run goes on.
  Findings(const Index& index, const Frame& frame, const Symbols& symbols, Inference& result);

  /// Reports a fault that a rule threw for a node with these inputs.
  void report(const Node& node, const NodeFacts::Inputs& inputs, const Fault& fault);
  /// Reports a declaration that contradicts what is inferred for its value.
  void check(const Value& value, const onnx::ValueInfoProto& declaration, const Facts& declared,
             const Facts& inferred);
  /// Reports a node that runs only where `formula` is `size`, or is 1 if `or_one` is set.
  void pin(const Node& node, const Dim& formula, std::int64_t size, bool or_one);
  /// Reports a node that keeps the samples of a batch apart at one size only.
  void swallow(const Node& node, std::string message);
  /// Notes that libonnx infers another shape for a value than we do.
  void dispute(const Value& value, const Facts& theirs) { disputes_.add(value, theirs); }

  /// Carries disputes and swallowed batches from a node's inputs to its outputs.
  void pass_through(const Node& node);
  /// Carries disputes and swallowed batches from a node's inputs to those of its subgraph.
  void pass_into(const Scope& body);
  /// Whether a value follows from a swallowed batch, and is declared with a shape that holds at batch 1.
  [[nodiscard]] bool is_traced_past_swallowed_batch(const Value& value, const Facts& declared,
                                                    const Facts& inferred) const;
  /// Takes back the warning of each swallowed batch that the model restores before any output.
  void finish();

  /// Counts what has been found so far, with what was left unsaid because of an earlier diagnostic.
  [[nodiscard]] size_t count() const { return count_; }
  /// Whether a dispute or a swallowed batch is being followed through the graph.
  [[nodiscard]] bool has_lineage() { return !disputes_.lineage().is_empty() || !swallowed_.is_empty(); }

 private:
  void report(const Node& node, Diagnostic fault);
  void excuse_avoidable(Diagnostic& fault) const;

  const Index& index_;
  const Frame& frame_;
  const Symbols& symbols_;
  Inference& result_;
  Disputes disputes_;
  /// The values that follow from a node that swallows the batch.
  Lineage swallowed_;
  /// Whether an error has been reported for a node, by the node's id.
  std::vector<bool> has_error_;
  /// A key for each warning that is given only once, and has been given.
  absl::flat_hash_set<std::string> said_;
  size_t count_ = 0;
};

}  // namespace onnx_lsp
