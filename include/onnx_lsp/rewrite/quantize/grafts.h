#pragma once

// Cuts a quantised model into parts, any of which can take the place of its counterpart in the float
// original. That works for the output of any quantiser, since it needs only the values that the two models
// share.

#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/runtime/run.h"

namespace onnx_lsp {

/// The nodes of the quantised model that compute one value of the original from others of it.
struct Graft {
  /// The node that does the work, such as a Conv among its conversions.
  const Node* layer = nullptr;
  /// The value that the nodes give. It holds integers if the quantiser rounds it as soon as it is made.
  const Value* result = nullptr;
  /// The nodes, in the model's order.
  std::vector<const Node*> nodes;
};

class Grafts {
 public:
  /// `gaps` are those of a run of the two, by the value ids of the first.
  Grafts(const Snapshot& quantized, const Snapshot& original, std::span<const Gap> gaps,
         ShouldStop should_stop);

  /// Lists the parts that round anything, in the model's order.
  [[nodiscard]] const std::vector<Graft>& all() const { return grafts_; }
  /// Copies the original, with the parts that have a true flag. Throws `Refusal` if it cannot take their
  /// opset.
  [[nodiscard]] Model original_with(const std::vector<bool>& is_grafted) const;

 private:
  class Writer;

  void find_shared_values();
  void drop_rescaled_values(std::span<const Gap> gaps);
  [[nodiscard]] Graft graft_for(const Value& result) const;

  const Snapshot& quantized_;
  const Snapshot& original_;
  const ShouldStop should_stop_;
  /// The values at which the model is cut, each with its partner in the original.
  absl::flat_hash_map<const Value*, const Value*> shared_;
  std::vector<Graft> grafts_;
};

/// Whether a model rounds any value or stores any large weight as narrow integers.
bool is_quantized(const Snapshot& model);

}  // namespace onnx_lsp
