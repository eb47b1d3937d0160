#pragma once

// Spells the names of operators and dtypes.

#include <optional>
#include <string>
#include <string_view>

#include "onnx_lsp/model/protos.h"

namespace onnx_lsp {

/// Spells an operator's full name, such as `Relu`, `com.microsoft.Gelu` or `local.Scale:half`.
std::string operator_name(std::string_view domain, std::string_view name, std::string_view overload);
std::string operator_name(const NodeProto& node);

/// Names a dtype as `TensorProto` does, such as `FLOAT`. An undefined or unknown dtype is `?`.
std::string dtype_name(int dtype);
/// Names a dtype briefly, as in `f32` or `i64`.
std::string short_dtype(int dtype);
/// Gives the dtype that has a name, in upper or lower case. Returns nothing if none has it.
std::optional<int> parse_dtype(std::string_view name);

}  // namespace onnx_lsp
