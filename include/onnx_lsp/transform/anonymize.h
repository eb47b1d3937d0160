#pragma once

// Makes a copy of a model that can be shared: it has the same nodes, with random weights and no names.

#include "onnx_lsp/support/error.h"
#include "onnx_lsp/transform/renaming.h"

namespace onnx_lsp {

using TensorNames = absl::flat_hash_set<std::string>;

struct Anonymized {
  /// It refers to none of the original's files.
  Model model;
  /// The original's names for the tensors whose elements were replaced.
  std::vector<std::string> replaced;
  NewNames names;
  Notes notes;
};

/// The tensors that `kept` names keep their elements. Throws `Error` if a weight cannot be read.
Anonymized anonymize(const Model& model, std::uint64_t seed, const TensorNames& kept = {});

/// Does the part of that which concerns the elements of tensors and of attributes, and gives `replaced`.
std::vector<std::string> randomize_weights(Model& model, std::uint64_t seed, const TensorNames& kept);

}  // namespace onnx_lsp
