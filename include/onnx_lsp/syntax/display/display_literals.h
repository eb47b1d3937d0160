#pragma once

// Reads the names, types and Python reprs of the display dialect. A function that takes `lowered` adds its
// syntax errors to that.

#include <string>

#include "onnx_lsp/syntax/lower.h"

namespace onnx_lsp {

/// Gives the name that a value's token spells, such as `x` for `%"x"`.
std::string value_name(const Syntax& name);
/// Gives the content of a Python string, or of the bare word that older releases of onnx_ir print for one.
std::string python_string(const Syntax& literal);
/// Gives the value of a call's argument that has this name. It is null if the call has none.
Syntax find_argument(const Syntax& call, std::string_view name);

/// Reads a type such as `FLOAT` or `Sequence(Tensor(FLOAT))`, and a shape such as `[n,3]` or `?`. Returns
/// false if the type has a name that is not known. `depth` counts the types around this one, to bound the
/// recursion.
bool lower_display_type(std::string_view type, std::string_view shape, onnx::TypeProto& to, int depth = 0);
/// Reads a type from an annotation such as `<FLOAT,[n,3]>`.
void lower_annotation(const Syntax& annotation, onnx::TypeProto& to, Lowered& lowered);
/// Reads a tensor from its repr. `annotation` gives its type where the repr has none.
void lower_tensor_repr(const Syntax& repr, const Syntax& annotation, TensorProto& tensor, Lowered& lowered);

}  // namespace onnx_lsp
