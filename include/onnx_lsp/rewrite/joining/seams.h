#pragma once

// Decides which values of the earlier parts of a join feed the inputs of the next.

#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// An input or an output of one part.
struct Port {
  std::string part;
  /// The name that the part has for it, and the one that the joined model has.
  std::string name;
  std::string joined_name;
  Facts facts;
  bool is_input = false;
  bool has_default = false;
  /// Whether an output feeds a later part, so that it is no output of the whole.
  bool is_consumed = false;

  [[nodiscard]] std::string text() const;
};

/// Gives the position in `earlier` of each input's source, if it has one. That is an output, or an input
/// which the two parts share. The nearest part's ports are last. The connections that apply are taken out of
/// their list. Throws `Refusal` if the types differ, or if there is no way or more than one to feed the part.
std::vector<std::optional<size_t>> find_sources(const std::vector<Port>& earlier,
                                                const std::vector<Port>& inputs, NamePairs& connections);

/// Makes the refusal that shows the types on both sides of a seam.
Refusal seam_mismatch(const Port& source, const Port& input);

}  // namespace onnx_lsp
