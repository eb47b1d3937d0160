#pragma once

#include "onnx_lsp/ide/edit/edits.h"

namespace onnx_lsp {

/// Gives the edits that make an ONNX text say another model. The lines and comments of what is the same in
/// both stay as they are. The model must have been made from the snapshot's.
Edits edits_towards(const Snapshot& snapshot, const Model& model);
/// Gives a text with some edits made, which must be in its order.
std::string with_edits(std::string_view text, const Edits& edits);

/// A size of an input that is a number, and that the user may want to free.
struct FixedSize {
  /// The name that it would get.
  std::string name;
  /// The new shapes of the inputs that have it, each as `INPUT=D,…`.
  std::vector<std::string> shapes;
};
/// Finds the fixed size of an input that is under a cursor.
std::optional<FixedSize> fixed_size_at(const Snapshot& snapshot, TextOffset cursor);

}  // namespace onnx_lsp
