#pragma once

#include "onnx_lsp/storage/save.h"
#include "onnx_lsp/transform/merge.h"

namespace onnx_lsp {

/// Which of the edits to a text a merge carries over.
enum class CarriedEdits : std::uint8_t {
  /// All since the editor read the text, whether they were saved or not.
  All,
  Unsaved,
};

struct Rebased : Merged {
  /// Whether the new model lacks edits that were saved, so that it matters which edits are carried over.
  bool lacks_saved_edits = false;
};

/// Makes a text that was edited in an editor fit the model that is now at `file`, and keeps the edits. If the
/// model has only moved, the text gets its new location. Otherwise the edits are merged into the text of the
/// new model, which is made for `window`. Throws `Error` if the edits are not known.
Rebased rebase(std::string_view text, const fs::path& file, CarriedEdits carried, const std::string& window,
               const Progress& progress);

}  // namespace onnx_lsp
