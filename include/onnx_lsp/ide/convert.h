#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "onnx_lsp/ide/source.h"
#include "onnx_lsp/model/file.h"

namespace onnx_lsp {

struct Conversion {
  Format to = Format::Display;
  /// Where the result will be, so that its references can be right there. Empty for standard output.
  std::filesystem::path output;
  bool inline_weights = false;
};

/// Writes a source that has no syntax errors in another format, and returns what the user should be told.
/// Throws `Error` if it needs weights that it cannot read.
std::vector<std::string> convert(Source source, const Conversion& conversion, const Sink& sink);

}  // namespace onnx_lsp
