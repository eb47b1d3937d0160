#pragma once

// Turns an image's file into the tensor that an input takes.

#include "onnx_lsp/operators/facts.h"
#include "onnx_lsp/runtime/run.h"
#include "onnx_lsp/support/paths.h"

namespace onnx_lsp {

/// Reads a PNG or a JPEG file for an input of this type, which tells the layout, the channels and perhaps the
/// size. The tensor has no batch axis. Throws `Error` if the file cannot be decoded, or the input takes no
/// image.
TensorProto read_image(const fs::path& file, const Facts& input, const ImageSettings& settings);

}  // namespace onnx_lsp
