#pragma once

// Shows the results of the last run in a text and in its picture.

#include "onnx_lsp/ide/hover.h"
#include "onnx_lsp/ide/inlay_hints.h"
#include "onnx_lsp/report/picture.h"
#include "onnx_lsp/runtime/record.h"

namespace onnx_lsp {

/// Describes what a value was in the last run: its statistics, a histogram, and its first elements.
Paragraphs explain_observed(const LastRun& run, const Value& value);
/// Gives a hint with the range of each result in a stretch of the text.
std::vector<InlayHint> range_hints(const Snapshot& snapshot, const LastRun& run, TextRange range);
/// Gives the failure, the first NaN and the first difference as diagnostics. Those of a stale run are only
/// notes.
std::vector<Diagnostic> run_diagnostics(const Snapshot& snapshot, const LastRun& run);

/// Gives the same findings as marks for a picture.
std::vector<NodeFinding> node_findings(const LastRun& run);

/// Lists the tints that a run can give, of `time`, `added`, `error` and `nan`, the most telling first.
std::vector<std::string_view> tints_of(const RunResults& results);
/// Measures each node for one of the tints that `tints_of` lists.
Tint measure_nodes(const Snapshot& snapshot, const LastRun& run, std::string_view tint);

}  // namespace onnx_lsp
