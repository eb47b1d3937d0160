#pragma once

#include "onnx_lsp/storage/save.h"

namespace onnx_lsp {

/// Copies a text's model, and carries over from its base, if it has one, all the fields that the syntax
/// cannot say. A base that is missing from its place is also sought at `target`, the file that is about to be
/// written. Throws `BaseError` if the base has changed, or if the base of an editor's text is missing.
Model restore_fields_from_base(const Model& model, Notes& notes, const fs::path& target = {});

}  // namespace onnx_lsp
