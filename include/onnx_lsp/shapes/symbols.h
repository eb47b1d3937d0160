#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <string>
#include <vector>

#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// The symbols of one run of inference, and what the model's names for dimensions stand for. A name has one
/// symbol, so what is learnt of its least value holds wherever it stands.
class Symbols {
 public:
  Symbols(const Index& index, const AnalysisOptions& options, Inference& result);

  /// Gives the facts of an input of the main graph. Each dynamic dimension is a symbol, or a formula of the
  /// others.
  Facts input(const Value& value);
  /// Gives the size that a name in a declaration stands for. With `may_be_new`, a name that the inputs do not
  /// explain is a symbol of its own, unless it is a placeholder such as `unk__7`.
  Dim declared(const std::string& name, bool may_be_new);
  /// Makes a new symbol for a size that `node` takes from data.
  Dim make(std::string_view stem, const Node& node, std::int64_t least);
  /// Records that the model runs only where `dim >= least`. Returns the symbol whose least value that raises,
  /// or an unknown.
  Dim assume(const Dim& dim, std::int64_t least);
  /// Gives each symbol the least value that it was made with.
  void forget_assumptions();

  /// Whether `dim` is a formula of the inputs' symbols alone. With `named`, only the symbols that the model
  /// itself names count.
  [[nodiscard]] bool is_of_inputs(const Dim& dim, bool named = false) const;
  /// Whether a symbol is taken to count samples: it is the first size of an input of rank 2 or more, or is an
  /// input's symbol whose name contains `batch`.
  [[nodiscard]] bool is_batch(const Dim& symbol) const;

 private:
  Dim add_input_symbol(const std::string& name);
  Dim parse(const std::string& name);
  std::string unused(const std::string& stem);

  Bindings bindings_;
  std::vector<std::string> may_be_zero_;
  Inference& result_;
  absl::flat_hash_map<std::string, Dim> inputs_;
  /// What each name stands for, given the least values that the symbols have now.
  absl::flat_hash_map<std::string, Dim> formulas_;
  std::vector<Raise> raises_;
  absl::flat_hash_map<std::string, Dim> only_declared_;
  absl::flat_hash_set<std::string> unnamed_;
  /// The first size of each input that has several axes.
  absl::flat_hash_set<std::string> leading_;
  /// The names that are in use, each with the next suffix to try for it.
  absl::flat_hash_map<std::string, int> taken_;
};

}  // namespace onnx_lsp
