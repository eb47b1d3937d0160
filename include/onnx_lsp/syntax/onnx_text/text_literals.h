#pragma once

// Reads the names, types and tensors of ONNX text.

#include <string>

#include "onnx_lsp/syntax/lower.h"

namespace onnx_lsp {

/// Gives the content of an identifier or a string, without its quotes and escapes.
std::string unquote(std::string_view text);
inline std::string unquote(const Syntax& name) { return unquote(name.text()); }
std::int64_t lower_integer(const Syntax& syntax, std::string_view number, Lowered& lowered);
void lower_entries(const Syntax& entries, Repeated<onnx::StringStringEntryProto>& to, Lowered& lowered);
void lower_type(const Syntax& syntax, onnx::TypeProto& type, Lowered& lowered, int depth = 0);
/// Reads a tensor from a syntax node that has the fields `type`, `name` and `data`.
void lower_tensor(const Syntax& syntax, TensorProto& tensor, Lowered& lowered);
void lower_sparse(const Syntax& syntax, onnx::SparseTensorProto& sparse, Lowered& lowered);

}  // namespace onnx_lsp
