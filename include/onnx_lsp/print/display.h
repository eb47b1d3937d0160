#pragma once

#include <functional>
#include <string>
#include <vector>

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

struct View {
  std::string text;
  std::vector<Mark> marks;
};

/// What goes between a value's angle brackets, such as `FLOAT,[batch,4]`.
using Annotate = std::function<std::string(const Value&)>;

/// The model in the display dialect, laid out as onnx_ir does.
/// Nodes and initializers that would take it past `longest` bytes are left out, and a line says so.
View print_display(const Index& index, const Annotate& annotate, size_t longest);

// Its pieces, as Python's repr gives them.

std::string python_repr(std::string_view text);
/// `FLOAT,[batch,4]`.
std::string display_type(const onnx::TypeProto& type);
/// Nested lists of a small tensor's elements; nothing if it is large, or its data is elsewhere.
std::optional<std::string> display_elements(const onnx::TensorProto& tensor);
std::string tensor_repr(const onnx::TensorProto& tensor);
/// The value of any attribute but a graph.
std::string attribute_repr(const onnx::AttributeProto& attribute);

}  // namespace onnx_lsp
