#pragma once

// Makes a version's snapshot out of the last one, where an edit lies among the nodes of one scope.

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// One range that holds all the edits between two versions of a text.
struct TextChange {
  TextOffset begin = UINT32_MAX;
  TextOffset old_end = 0;
  TextOffset new_end = 0;

  [[nodiscard]] bool is_empty() const { return begin > new_end; }
  /// Widens the change by a further edit, which puts `length` bytes in the place of `range`.
  void add(TextRange range, size_t length);
};

/// Gives the snapshot of `text`, which differs from the text of `last` by `change`. It is made of the parts
/// of `last`, which becomes null. If anyone else holds `last`, or the change is more than a splice can make,
/// this returns null and changes nothing. `kept` has the lines that `last` may share.
std::shared_ptr<const Snapshot> revise(std::shared_ptr<const Snapshot>& last,
                                       std::shared_ptr<const Text> text, const TextChange& change,
                                       const AnalysisOptions& options, KeptLines& kept);

}  // namespace onnx_lsp
