#pragma once

// Converts a model from any format to any other.

#include "onnx_lsp/snapshot/source.h"
#include "onnx_lsp/storage/save.h"

namespace onnx_lsp {

/// What brief text says of external data. Git gives an old revision of a model without its external data, and
/// then a checksum on each weight would show every weight as changed.
enum class BriefExternalData : std::uint8_t {
  /// Each weight has its own checksum.
  ByWeight,
  /// Each weight names its file, and each file has a checksum in a comment.
  ByFile,
  /// Each weight names its file, which is not read.
  Unread,
};

/// What a model is converted to, and where it is written.
struct Conversion {
  Format to = Format::Display;
  /// The file to write. If it is empty, the result goes to the sink.
  fs::path output;
  /// The file that the model came from, which only a whole binary may replace.
  fs::path input;
  /// Whether the weights themselves are written, in place of references to them.
  bool inline_weights = false;
  /// Whether a binary's weights go to a file of external data beside it.
  bool moves_weights_out = false;
  /// Whether the text is to compare and not to read back: a weight is its checksum alone, and no base is
  /// named.
  bool is_brief = false;
  BriefExternalData external_data = BriefExternalData::ByFile;
  /// The name of the editor's window that the text is for, or empty. Such a text is in no folder, so its
  /// paths are absolute.
  std::string window;
  /// Whether the model is a part of another, whose files it must not replace even as a binary.
  bool is_part = false;
  Progress progress;
};

/// A model needs versions, so a fragment gets the oldest opsets that have the operators it seems to use.
void add_versions(Model& model, Notes& notes);

/// Throws `Error` if a conversion would replace a file that the model reads, or the data file of another
/// model beside the output. Only a whole binary may replace the model itself.
void refuse_losing_weights(const Model& model, const Conversion& conversion);

/// Writes a model that has no syntax errors in another format, to its output or else to `sink`.
/// Throws `Error` if it needs weights that it cannot read.
void convert(Model model, const Conversion& conversion, const Sink& sink, Notes& notes);

/// Spells a model as a text to compare, in which a weight is its checksum.
std::string brief_text(Model model, BriefExternalData external_data, const Progress& progress);

/// Converts a source, and returns the notes for the user. A binary, textproto or JSON also gets the fields
/// that only the text's base holds.
Notes convert(const Source& source, const Conversion& conversion, const Sink& sink);

}  // namespace onnx_lsp
