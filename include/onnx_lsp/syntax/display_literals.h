#pragma once

// The names, types and Python reprs of the display dialect.

#include <string>

#include "onnx_lsp/syntax/lower.h"

namespace onnx_lsp {

/// `x`, from `%"x"`.
std::string value_name(const Syntax& name);
/// The content of a Python string, or of a bare word, which older releases print for one.
std::string python_string(const Syntax& literal);
/// The argument of a call that has this name.
Syntax find_argument(const Syntax& call, std::string_view name);

/// From `FLOAT` or `Sequence(Tensor(FLOAT))`, and `[n,3]` or `?`. Returns false for a name it does not know.
bool lower_display_type(std::string_view type, std::string_view shape, onnx::TypeProto& to, int depth = 0);
/// From `<FLOAT,[n,3]>`.
void lower_annotation(const Syntax& annotation, onnx::TypeProto& to, Lowered& lowered);
/// From a tensor's repr. `annotation` gives its type where the repr has none.
void lower_tensor_repr(const Syntax& repr, const Syntax& annotation, onnx::TensorProto& tensor,
                       Lowered& lowered);

}  // namespace onnx_lsp
