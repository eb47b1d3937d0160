#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>
#include "onnx_lsp/model/index.h"
#include "onnx_lsp/operators/node_facts.h"
#include "onnx_lsp/shapes/classes.h"

namespace onnx_lsp {

/// Remembers the results of nodes, by all that those results depend on. A network's repeated layers are
/// inferred once, and a document that keeps its memo infers again only the nodes that an edit changes, or
/// changes the inputs of. No result differs for having come from here.
class Memo {
 public:
  struct Input {
    /// The facts of the input, or null if it is omitted.
    const Facts* facts;
    FactsClass number;
  };

  void start_run(const Index& index);
  /// Ends a run that was not cancelled. What the run did not use may be dropped, so that memory does not grow
  /// with edits.
  void finish_run();
  /// Gives the number of the last run, which no other run of any memo has.
  [[nodiscard]] std::uint64_t run() const { return run_; }
  FactsClass classify(const Facts& facts) { return classes_.classify(facts); }
  [[nodiscard]] const FactsClasses& classes() const { return classes_; }

  /// Makes `node` the one that `recall` and `remember` are about. Returns false if the node cannot be
  /// remembered. `attributes` gives the node's attributes with their references resolved.
  bool consider(const Node& node, std::span<const Input> inputs, bool is_certain,
                absl::FunctionRef<std::optional<NodeFacts::Attributes>()> attributes);
  /// Gives `take` each remembered output of the node, with its class if all of the output is known. Returns
  /// false if nothing is remembered.
  bool recall(absl::FunctionRef<void(size_t position, Facts, FactsClass)> take);
  /// Remembers the outputs of the node, which must have done nothing but give them. A node that has put a
  /// condition on sizes is remembered only for this run, since each run must find the condition again.
  void remember(const std::vector<Facts>& outputs, bool has_condition);

 private:
  /// The facts of a node's outputs, in a form that holds for any node and any run.
  struct Results {
    absl::InlinedVector<FactsClass, 2> classes;
    /// The cause of each unknown of the outputs in turn, as its place in `causes_`.
    std::string causes;
    std::uint64_t last_run = 0;
    bool has_condition = false;
  };

  bool add_attribute(const AttributeProto& attribute);
  bool add_causes(const Facts& facts, FactsClass number, std::string& places);

  FactsClasses classes_;
  absl::flat_hash_map<std::string, Results> results_;
  size_t capacity_ = 0;
  std::uint64_t run_ = 0;

  // The fields below describe the node that is being considered.
  std::string key_;
  /// The symbols that the node's inputs name.
  std::vector<AtomPtr> symbols_;
  /// The least value that each of `symbols_` had before the node ran.
  std::vector<std::int64_t> leasts_;
  /// The causes that an output may have: null, the node itself, and the causes of its inputs' unknowns. A
  /// rule passes a cause on and never looks at it.
  std::vector<const Node*> causes_;
};

}  // namespace onnx_lsp
