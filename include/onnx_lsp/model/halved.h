#pragma once

// Marks the references whose bytes are float32 in their file, and become float16 as they are read. The mark
// exists only in memory: whatever writes a model writes the float16 numbers in its place.

#include "onnx_lsp/model/protos.h"

namespace onnx_lsp {

bool is_halved(const TensorProto& tensor);
/// Makes a reference to float32 numbers, in the layout of `raw_data`, stand for their float16 form. Its dtype
/// and its length are then those of that form.
void mark_halved(TensorProto& tensor);
/// Gives the float32 reference that a halved one reads.
TensorProto before_halving(TensorProto tensor);

}  // namespace onnx_lsp
