#pragma once

// Says which tensors of a model may be external data, by what ONNX's and ONNX Runtime's loaders do with them.

#include "onnx_lsp/model/model.h"

namespace onnx_lsp {

/// Gives the first input of an operator from which on all are lists of sizes or axes. An operator that reads
/// only scalars needs no entry, since those stay inside for being small.
int first_list_input(std::string_view op);

class Placement {
 public:
  explicit Placement(const Model& model);

  /// Whether shape inference may read a tensor's elements, which it cannot do from external data.
  [[nodiscard]] bool must_be_inside(const TensorProto& tensor) const;
  /// Whether every loader looks for a tensor's external data. Some pass over sparse tensors, training info,
  /// a function's initializers, and the attributes of any node but a Constant.
  [[nodiscard]] bool is_loaded_everywhere(const TensorProto& tensor) const {
    return loaded_everywhere_.contains(&tensor);
  }

 private:
  absl::flat_hash_set<const TensorProto*> read_by_inference_;
  absl::flat_hash_set<const TensorProto*> loaded_everywhere_;
};

}  // namespace onnx_lsp
