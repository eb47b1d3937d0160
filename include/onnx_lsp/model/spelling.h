#pragma once

#include <onnx/onnx_pb.h>

#include <optional>
#include <string>
#include <string_view>

namespace onnx_lsp {

/// A model's text on one line, safe for a terminal: controls and bytes that are not UTF-8 become escapes.
std::string printable(std::string_view text);
/// A model's name as a message gives it: printable, in quotes, and cut short if it is very long.
std::string quote(std::string_view name);
/// `1 input`, `2 inputs`.
std::string count_of(size_t count, std::string_view noun);

bool is_identifier(std::string_view name);
/// `Relu`, `com.microsoft.Gelu`, `local.Scale:half`.
std::string operator_name(std::string_view domain, std::string_view name, std::string_view overload);
std::string operator_name(const onnx::NodeProto& node);

/// `FLOAT`, as `TensorProto` names it, or `?`.
std::string dtype_name(int dtype);
/// The reverse, in either case.
std::optional<int> parse_dtype(std::string_view name);

/// The shortest text that reads back as the same number, always with a point or an exponent.
std::string float_text(float value);
std::string float_text(double value);

}  // namespace onnx_lsp
