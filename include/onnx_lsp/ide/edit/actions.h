#pragma once

// Offers the edits that an editor shows as code actions: quick fixes and refactorings.

#include "onnx_lsp/ide/edit/edits.h"

namespace onnx_lsp {

/// A change to the text that the user may choose to make.
struct Action {
  std::string title;
  Edits edits;
  /// The diagnostic that the action fixes. It is null for a refactoring.
  const Diagnostic* diagnostic = nullptr;
};

/// Gives the fixes for the diagnostics that touch a range. `others` are those that the snapshot does not
/// hold.
std::vector<Action> quick_fixes(const Snapshot& snapshot, TextRange range,
                                std::span<const Diagnostic> others = {});
/// Makes changes as edits of a snapshot's text. Gives null if the text is then as it was, or does not parse.
std::unique_ptr<const Snapshot> with_changed_text(const Snapshot& snapshot, ChangeSet changes);
/// Gives the refactorings of the node or the value under the cursor.
std::vector<Action> refactorings(const Snapshot& snapshot, TextOffset cursor);

}  // namespace onnx_lsp
