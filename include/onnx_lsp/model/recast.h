#pragma once

// Marks the references whose bytes are of one dtype in their file, and become another as they are read. Each
// of the two is float32, float16 or bfloat16. The mark exists only in memory: whatever writes a model writes
// the new numbers in its place.

#include "onnx_lsp/model/protos.h"

namespace onnx_lsp {

bool is_recast(const TensorProto& tensor);
/// Makes a reference to floats, in the layout of `raw_data`, stand for their form in another dtype. Its dtype
/// and its length are then those of that form.
void mark_recast(TensorProto& tensor, int dtype);
/// Gives the reference that a recast one reads.
TensorProto before_recasting(TensorProto tensor);

}  // namespace onnx_lsp
