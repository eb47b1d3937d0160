#pragma once

#include <string>

#include "onnx_lsp/model/file.h"
#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// Reads a binary model without reading its weights: each large tensor gets a reference to its bytes in
/// `location`. With no location, the weights are kept. Throws `Error` if the bytes are not a model.
Model read_binary(Bytes& bytes, const std::string& location);

/// Writes a binary model, streaming each embedded weight from the file that holds it.
/// Throws `Error` if a weight is missing or has changed, or if the model is too large for one file.
void write_binary(const Model& model, const Sink& sink);

}  // namespace onnx_lsp
