#pragma once

// Puts the messages of one model into another, with all that clashes renamed.

#include "onnx_lsp/rewrite/joining/join.h"
#include "onnx_lsp/transform/renaming.h"

namespace onnx_lsp {

/// Has each weight name its file by an absolute path and a checksum, so that it can be in any model.
void pin_weights(Model& model, const ShouldStop& should_stop);

/// Renames each function whose name another part has for an operator or for an earlier function.
void tell_functions_apart(std::vector<JoinPart>& parts);

/// Adds a part's nodes to the whole, as a module. `fed` has the name in the whole of each input's source. The
/// part's other inputs are added to those of the whole, and its outputs go first. Returns the new name of
/// each of its values that has one. Throws `Refusal` if the two need different versions of a domain.
NewNames merge_part(onnx::ModelProto& whole, JoinPart& part, const NewNames& fed);

}  // namespace onnx_lsp
