#pragma once

// Converts a model to 16 bits, as far as its outputs stay right.

#include "onnx_lsp/rewrite/precision/float16.h"
#include "onnx_lsp/rewrite/trying.h"

namespace onnx_lsp {

class HalvingSearch {
 public:
  /// `stage` is prepared for float16.
  HalvingSearch(Stage stage, const Trying& trying) : stage_(std::move(stage)), trying_(trying) {}

  /// Converts all that is not known to need float32.
  Attempt whole();
  /// Keeps more nodes in float32, until the fault of `whole`'s result goes. Throws `Refusal` if it does not.
  Attempt mended(Attempt attempt);

 private:
  [[nodiscard]] bool has_short_range() const { return trying_.request.float_dtype == TensorProto::FLOAT16; }
  const RunResults& learn_ranges(const RunRequest& inputs);
  void make_plan();
  [[nodiscard]] Stage converted(const Float16Plan& plan) const;
  [[nodiscard]] Attempt halved(const Float16Plan& plan, double share = 1) const;
  [[nodiscard]] Float16Plan sound_part(Float16Plan plan) const;
  Attempt within_budget(double allowed_error);
  void require_sound_interface() const;

  const Stage stage_;
  const Trying& trying_;
  /// Runs of the model before it is converted.
  std::vector<RunResults> runs_;
  Float16Plan plan_;
};

}  // namespace onnx_lsp
