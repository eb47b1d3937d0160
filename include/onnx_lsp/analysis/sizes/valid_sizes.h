#pragma once

// Says at which input sizes a model runs. Every requirement is true wherever it runs, with each size at
// least 1.

#include "onnx_lsp/operators/formulas/size_set.h"
#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// A cost that is shown as a number has a batch of 1, and for any other dimension the valid size nearest to
/// this.
constexpr std::int64_t shown_size = 128;

/// One thing that a model needs of its inputs' sizes, such as `seq <= 512`.
struct Requirement {
  /// Spells the requirement as Python reads it, with the symbols that `rename` gives.
  std::function<std::string(const Rename& rename)> spell;
  std::vector<Dim> symbols;
  /// The nodes that need it, in the order of the model. There is at least one.
  std::vector<const Node*> nodes;

  [[nodiscard]] std::string text() const { return spell(std::identity()); }
  [[nodiscard]] bool mentions(std::string_view symbol) const;
};

/// The sizes at which a model runs, as far as its shape rules know.
class ValidSizes {
 public:
  /// Infers the model once more, to gather the conditions of its nodes, and reduces them.
  ValidSizes(const Index& index, AnalysisOptions options);

  [[nodiscard]] const std::vector<Requirement>& requirements() const { return requirements_; }
  /// Chooses a size for each input's symbol that is not bound: `batch_size` for a batch, and about `size` for
  /// any other, or less where tensors would be huge. The sizes meet all requirements, unless a short search
  /// finds none that do.
  [[nodiscard]] Bindings choose(std::int64_t batch_size, std::int64_t size) const;

 private:
  class Search;

  /// A symbol of the inputs that is not bound.
  struct Symbol {
    std::string name;
    /// Whether the symbol counts samples.
    bool is_batch = false;
    /// The most dynamic axes, other than a batch, that a value with this symbol has.
    int axes = 1;
    /// The size past which an input with this symbol would take too much memory.
    std::int64_t largest = largest_size;
  };

  /// A symbol, or a sum of symbols, with the conditions that are on it alone.
  struct Subject {
    Dim formula;
    SizeSet sizes;
    /// The sizes that each of the conditions allows, with the node that has it.
    std::vector<std::pair<SizeSet, const Node*>> causes;
  };

  void measure_symbols(const Index& index, const Inference& inference);
  bool solve(const Condition& condition, const Node& node);
  void describe(const Subject& subject);
  [[nodiscard]] bool is_implied(const Condition& condition) const;
  [[nodiscard]] const Subject* find(const Dim& formula) const;

  std::vector<Symbol> symbols_;
  std::vector<Subject> subjects_;
  /// The conditions that tie several symbols together, or that could not be solved.
  std::vector<Condition> others_;
  std::vector<Requirement> requirements_;
  /// What `mask_excess` gives. The sizes that are chosen make it 0 if they can, but it is no requirement.
  Dim mask_excess_;
};

/// One clause of the description of a set of sizes, such as `{0} % 32 == 0`.
struct Clause {
  /// The clause as Python reads it. `{0}` stands for the size.
  std::string pattern;
  /// Some sizes that the clause rules out, the most telling first.
  std::vector<std::int64_t> ruled_out;
};

/// Describes a set of sizes that is not empty, in a few clauses that every size in it meets. Sizes below
/// `least` are taken not to occur.
std::vector<Clause> clauses_for(const SizeSet& sizes, std::int64_t least);

}  // namespace onnx_lsp
