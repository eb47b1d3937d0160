#pragma once

// Makes the copies of a model in which ONNX Runtime's CPU provider computes floats of 16 bits as a GPU does.

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Copies a converted model, so that each float16 value is rounded. The provider would otherwise keep float32
/// between the nodes, and hide an overflow. The values that were float16 in `original`, if that is not null,
/// are left alone. Returns nothing if there are no others.
std::optional<Model> with_forced_rounding(const Snapshot& converted, const Snapshot* original);

/// Copies a model, so that each node that reads bfloat16 computes in float32, and has its results rounded to
/// bfloat16. The provider has few other kernels for that dtype than Cast. Returns nothing if no node reads
/// it.
std::optional<Model> with_emulated_bfloat16(const Model& model);

/// Gives the operator that a message of the runtime's says it has no kernel for, or else an empty text.
std::string_view operator_without_kernel(std::string_view failure);

}  // namespace onnx_lsp
