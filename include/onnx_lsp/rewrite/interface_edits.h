#pragma once

// Changes what a model's callers see: its names, its outputs, the form of its inputs, and its metadata.

#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/rewrite/in_turn.h"

namespace onnx_lsp {

/// Makes the edits, and says how the model as it was is run on the new inputs. Throws `Error` if an edit
/// names nothing, or makes no sense.
Turn edit_interface(Draft& draft, const InterfaceEdits& edits);

/// Has a request's sizes and inputs use the new name of whatever it renames.
void follow_new_names(RewriteRequest& request);

/// Says where the channels of an image seem to be, as `NCHW` or `NHWC`. It is empty if that is not plain.
std::string_view likely_layout(const Facts& facts);

}  // namespace onnx_lsp
