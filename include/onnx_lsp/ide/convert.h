#pragma once

#include "onnx_lsp/ide/source.h"
#include "onnx_lsp/model/save.h"

namespace onnx_lsp {

struct Conversion {
  Format to = Format::Display;
  /// Empty for the sink.
  std::filesystem::path output;
  /// The file that the model came from, which only a whole binary may replace.
  std::filesystem::path input;
  bool inline_weights = false;
  /// Text to compare and not to read back: a weight is its checksum alone, and no base is named.
  bool is_brief = false;
  /// For a text that is in no folder, as in an editor.
  bool names_base_absolutely = false;
  /// The model is a part of another, whose files it must not replace even as a binary.
  bool is_part = false;
  Progress progress;
};

/// Writes a model that has no syntax errors in another format, to its output or else to `sink`.
/// Throws `Error` if it needs weights that it cannot read.
void convert(Model model, const Conversion& conversion, const Sink& sink, Notes& notes);

/// The same from a source, with all that its base holds for it.
Notes convert(const Source& source, const Conversion& conversion, const Sink& sink);

}  // namespace onnx_lsp
