#pragma once

// Gives each dynamic axis of the inputs a symbol of its own. Exporters give one name to axes that differ, and
// ONNX Runtime does not object, so two axes are equal only where the nodes would not run otherwise.

#include <set>

#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// What is known of the sizes of the inputs, in every run of a model.
class InputSymbols {
 public:
  /// Infers a model. The first axis of each name has that name as its symbol.
  Inference infer(const Index& index, AnalysisOptions options);
  /// Has all axes of this name be of one size.
  void trust(const std::string& name) { trusted_.insert(name); }
  /// Forgets what was learnt, since the inputs may have changed.
  void forget();

 private:
  struct Axis {
    onnx::TensorShapeProto::Dimension* dimension;
    std::string name;
    /// The symbol is empty for an axis of a sequence's items, which may each have another size.
    std::string symbol;
  };
  /// How one symbol is tied to another.
  struct Tie {
    std::string other;
    /// Whether the two are equal. If not, the symbol is no larger than the other.
    bool is_equal = false;
  };

  std::vector<Axis> list_axes(const Index& index);
  [[nodiscard]] std::string formula_of(const std::string& symbol) const;
  bool learn(const std::vector<Axis>& axes, const Inference& inference);

  std::set<std::string> trusted_;
  std::set<std::string> may_be_zero_;
  std::map<std::string, Tie> ties_;
  bool has_learnt_ = false;
};

/// Whether a condition can be shown to fail at all sizes. False says nothing.
bool never_holds(const Condition& condition);

}  // namespace onnx_lsp
