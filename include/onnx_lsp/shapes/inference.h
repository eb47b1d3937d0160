#pragma once

// Infers the type, the shape and the small contents of every value in a model.

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <map>
#include <string>
#include <vector>

#include "onnx_lsp/model/diagnostic.h"
#include "onnx_lsp/model/index.h"
#include "onnx_lsp/operators/facts.h"
#include "onnx_lsp/operators/formulas/condition.h"
#include "onnx_lsp/operators/registry.h"
#include "onnx_lsp/shapes/classes.h"
#include "onnx_lsp/support/error.h"

namespace onnx_lsp {

class Memo;

/// The sizes that the user has given to some of the inputs' symbols, by name.
using Bindings = std::map<std::string, std::int64_t, std::less<>>;

/// All that one run of inference has found out about a model.
struct Inference {
  /// The facts of each value, by its row. A value of a function has what holds at all of the calls.
  std::vector<Facts> facts;
  /// Whether a value's first declaration says all that is known of its type and shape, by its row.
  std::vector<bool> is_as_declared;
  /// The class of each value's facts, by its row. Values of one class, other than 0, make the same claims.
  std::vector<FactsClass> classes;
  std::vector<Diagnostic> faults;
  /// The values whose declarations contradict what is inferred. Not all of them have a fault.
  absl::flat_hash_set<const Value*> misdeclared;
  /// The names of the inputs' dynamic dimensions, bound or not.
  std::vector<std::string> symbols;
  /// Whether a dimension of this model is bound, so that a size which is a number here may really vary.
  bool is_bound = false;
  /// The symbols for sizes that depend on data, and the node that decides each.
  std::map<std::string, const Node*> data_symbols;
  /// The nodes at which a limit left something unknown.
  absl::flat_hash_map<const Node*, Limit> limits;
  /// How many times an operator was applied, and its results were not recalled from the memo.
  size_t applied = 0;
  /// How many times the run came to a node.
  size_t visited = 0;
  /// The conditions that the nodes put on sizes, each with the first node that needs it. They are gathered
  /// only on request.
  std::vector<std::pair<Condition, const Node*>> conditions;

  [[nodiscard]] const Facts& of(const Value& value) const { return facts[value.row]; }
};

/// A node as one run of inference met it. A node in a function is met once for each call.
struct Application {
  const Node& node;
  /// The call outside all functions that led to the node. It is null for a node outside all functions.
  const Node* call;
  NodeFacts::Inputs inputs;
  /// The node's attributes, with references resolved. There is no list if one of them is not known.
  std::optional<NodeFacts::Attributes> attributes;
  /// The facts of every value so far, by its row, with the node's own results among them.
  const std::vector<Facts>& facts;
};

/// All that an analysis takes beside the model.
struct AnalysisOptions {
  Bindings bindings;
  ShouldStop should_stop;
  /// What the document's earlier versions inferred. It is null for a model that is analysed once.
  Memo* memo = nullptr;
  /// The operators that are known. An index that is analysed must have been made with the same registry.
  std::shared_ptr<const Registry> registry = Registry::built_in();
  /// If this is given, the run gathers the conditions of the nodes that it flags, by node id, and leaves out
  /// the other nodes. It then trusts no declared shape but those of the inputs. Any `memo` must serve
  /// only such runs, and only `infer`.
  const std::vector<bool>* gathers_from = nullptr;
  /// The inputs' symbols that may be 0, as the length of a cache may. Any other is taken to be at least 1.
  std::vector<std::string> may_be_zero;
  /// If this is given, it is called after each node that the main graph leads to, other than a call.
  std::function<void(const Application&)> observe;
  /// If this is given, it is called after each call that the main graph leads to. It gets the chain of calls,
  /// the outermost first, and the facts of every value by row, with the function's as this call gives them.
  std::function<void(std::span<const Node* const>, const std::vector<Facts>&)> observe_call;
};

/// Infers the facts of every value, node by node, so a faulty node costs only what depends on it.
Inference infer(const Index& index, const AnalysisOptions& options = {});

/// Throws `Error` if a name that is bound is that of no dimension of the inputs.
void require_symbols(const Inference& inference, const Bindings& bindings);

/// Infers a model whose index is spliced from time to time. Each result is what `infer` gives.
class Inferrer {
 public:
  Inferrer();
  Inferrer(const Inferrer&) = delete;
  Inferrer& operator=(const Inferrer&) = delete;
  ~Inferrer();

  /// Infers the whole model. If the options have a memo, it keeps what `update` needs.
  Inference infer(const Index& index, const AnalysisOptions& options);
  /// Infers the nodes that a splice reaches, and keeps the rest of `last`, which is this object's last
  /// result. The bindings, the operators and the files of the weights must be as they were.
  Inference update(Inference last, const Index& index, const Splice& splice, const AnalysisOptions& options);

 private:
  class Kept;
  std::unique_ptr<Kept> kept_;
};

/// Gives a node's results the types and shapes that a function of another model gives for the node's inputs.
/// Throws `Fault` if the function's body cannot take them.
void infer_by_function(NodeFacts& node, const Index& index, const Scope& function);

}  // namespace onnx_lsp
