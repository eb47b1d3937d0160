#pragma once

// Finds the keys and values that a decoder keeps of its earlier tokens.

#include "onnx_lsp/analysis/tally.h"
#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// The part of a decoder's cache that grows with each token. A cache of an encoder's output does not.
struct Cache {
  /// The inputs that hold the cache. There are none in any other model.
  std::vector<const Value*> inputs;
  /// The bytes that one more token of one sequence takes in all of the inputs.
  Tally bytes_per_token;
};

/// Finds a model's cache. `inference` is the model's with `options`.
Cache find_cache(const Index& index, const Inference& inference, const AnalysisOptions& options);

}  // namespace onnx_lsp
