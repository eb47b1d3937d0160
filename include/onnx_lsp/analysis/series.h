#pragma once

// Finds the inputs or outputs that repeat for each layer, as those of a decoder's cache do.

#include "onnx_lsp/shapes/inference.h"

namespace onnx_lsp {

/// Neighbours in a list of values, whose types repeat and whose names differ only in their numbers.
struct Series {
  size_t begin = 0;
  size_t end = 0;
  /// A value of each type that the series has, with how many have that type.
  std::vector<std::pair<const Value*, size_t>> types;
};

/// Finds the series that are long enough to be worth one line, in order. A null value is in none.
std::vector<Series> find_series(std::span<const Value* const> values, const Inference& inference);

}  // namespace onnx_lsp
