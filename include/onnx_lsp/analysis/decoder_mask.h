#pragma once

// Recognises the inputs of a decoder that has a cache, by the names that exporters give them.

#include "onnx_lsp/model/index.h"
#include "onnx_lsp/operators/facts.h"

namespace onnx_lsp {

/// Gives how much longer a decoder's mask is than its cache and its new tokens together. Callers make that 0,
/// and many decoders fail otherwise in a way that no shape shows, as by an index into the mask. It is unknown
/// for any other model. `inputs` has the facts of the main graph's inputs, by position.
Dim mask_excess(const Index& index, std::span<const Facts> inputs);

}  // namespace onnx_lsp
