#pragma once

// Puts the results of a run into words and tables.

#include "onnx_lsp/runtime/run.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Lists the values that the user named, or else all that the run saw. One that was not seen is left out.
std::vector<const Value*> listed_values(const Index& index, const RunRequest& request,
                                        const RunResults& results);
/// Lists the few nodes that add the most error in a comparison, the worst first.
std::vector<const Node*> nodes_adding_error(const Index& index, const RunResults& results);
/// Whether a run failed, gave an output that is not finite, or gave outputs that differ.
bool has_fault(const Index& index, const RunResults& results);

/// The time that a node, an operator or a module took in one run, beside its multiply-accumulates.
struct TimeRow {
  std::string name;
  /// The row's node, or null for an operator or a module.
  const Node* node = nullptr;
  double seconds = 0;
  std::optional<std::int64_t> macs = 0;
  /// The first node of a module that computes anything, or null.
  const Node* start = nullptr;
};

/// The rows of a profile. Nodes and operators have the slowest first, and modules are in the order of the
/// data.
struct TimeTables {
  std::vector<TimeRow> nodes;
  std::vector<TimeRow> operators;
  std::vector<TimeRow> modules;
  /// Whether `modules` has the blocks of a model that names no modules.
  bool has_blocks = false;
};
TimeTables time_tables(const Snapshot& snapshot, const RunResults& results);
/// Spells a time, as in `1.25 ms`.
std::string time_text(double seconds);

/// One or more whole sentences about a run.
struct Statement {
  /// The node that they are about, or null.
  const Node* node = nullptr;
  std::string text;

  /// Spells the statement with its node, as in `At node 0 (Mul): …`.
  [[nodiscard]] std::string located() const;
};
/// Makes whole sentences of a finding.
Statement statement_of(const Index& index, const Finding& finding);
/// Lists what a run found, the gravest first. There is always at least one statement.
std::vector<Statement> run_findings(const Snapshot& snapshot, const RunRequest& request,
                                    const RunResults& results);
/// Says in a few words how a run went, as in `The outputs differ`.
std::string run_verdict(const Index& index, const RunResults& results);
/// Says in a sentence or two how a run went.
std::string run_headline(const Snapshot& snapshot, const RunRequest& request, const RunResults& results);
/// Names a node with its operator and its scope.
std::string node_text(const Node& node);
/// Spells a path from the model's folder on, if it is in that folder.
std::string path_beside(const Model& model, const fs::path& file);
/// Says where a given input came from, and from which dtype it was converted to `dtype`, if it was.
std::string source_text(const Model& model, const GivenInput& given, int dtype);

/// Spells a run for a terminal, which is read from its end: the tables, and then the findings.
std::string run_text(const Snapshot& snapshot, const RunRequest& request, const RunResults& results);

/// What a report in an editor has beside the run.
struct ReportSetting {
  /// The name of the model's file, or empty.
  std::string model_name;
  /// Says what has changed since the run. It is empty unless the run is stale.
  std::string_view staleness;
  /// Gives the URI of the place of one of the run's nodes, or an empty text if it has none.
  std::function<std::string(const Node&)> link_to;
};
/// Spells a run in Markdown: the verdict, the findings, and then the tables.
std::string run_markdown(const Snapshot& snapshot, const RunRequest& request, const RunResults& results,
                         const ReportSetting& setting);

}  // namespace onnx_lsp
