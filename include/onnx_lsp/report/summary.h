#pragma once

// Sums a model up: its properties, interface, modules, operators and cost.

#include "onnx_lsp/analysis/cache.h"
#include "onnx_lsp/analysis/cost.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// A count, as far as it is known.
struct Figure {
  explicit Figure(const Tally& tally)
      : number(tally.dim().integer()), formula(tally.text()), is_whole(tally.is_known()) {}

  /// The count, if it is a plain number and not a formula.
  std::optional<std::int64_t> number;
  std::string formula;
  /// Whether all of the count is known. If not, the figure is a lower bound.
  bool is_whole;
};

/// The figures of a model that a summary shows. It points into its snapshot.
struct Summary {
  explicit Summary(const Snapshot& snapshot);

  /// One module's line in the summary.
  struct Row {
    const Module* module;
    /// The last of the module's results that is used outside it, or null.
    const Value* output;
    const Cost* cost;
  };

  const Snapshot& snapshot;
  const Costs costs;
  const Cost& total;
  /// A row for each of the main graph's modules, each before its children.
  std::vector<Row> rows;
  /// Each operator with its number of nodes in all scopes, the most frequent first.
  std::vector<std::pair<std::string, size_t>> operators;
  /// The header's fields that are set, and the metadata.
  std::vector<std::pair<std::string, std::string>> properties;

  /// Gives the peak of activation bytes. If `rename` is given, the formula has the symbols that it gives.
  [[nodiscard]] Figure peak(const std::function<Dim(const Dim& symbol)>& rename = {}) const;
  // The two below may infer the model once more, so they are worked out only when asked for.
  [[nodiscard]] Cache cache() const;
  /// Says why there may be more limits on the sizes than were found, or gives an empty text.
  [[nodiscard]] std::string gap_in_sizes() const;
};

/// Spells the main figures of a summary on one line.
std::string summary_headline(const Summary& summary);
/// Spells a summary as tables, in Markdown or for a terminal. It lists the modules down to `depth`.
std::string summary_page(const Summary& summary, bool is_markdown, int depth);

}  // namespace onnx_lsp
