#pragma once

// Prints a model in the display dialect, which is what onnx_ir prints.

#include <functional>
#include <string>
#include <vector>

#include "onnx_lsp/model/index.h"

namespace onnx_lsp {

/// A model's display text, and where each part of the model is in it.
struct View {
  std::string text;
  std::vector<Mark> marks;
};

/// A function that gives what goes between a value's angle brackets, such as `FLOAT,[batch,4]`.
using Annotate = std::function<std::string(const Value&)>;

/// How much of a model a view holds.
struct ViewLimits {
  /// Nodes and initializers that would take the text past this many bytes are left out, and a line says so.
  size_t longest = SIZE_MAX;
  /// Whether a long list attribute has all of its elements, and not its short form.
  bool has_whole_lists = false;
};

/// Prints a model in the display dialect, laid out as onnx_ir does.
View print_display(const Index& index, const Annotate& annotate, const ViewLimits& limits);

// The functions below spell the pieces of the display dialect, as Python's repr gives them.

std::string python_repr(std::string_view text);
/// Spells a type and its shape, as in `FLOAT,[batch,4]`.
std::string display_type(const onnx::TypeProto& type);
/// Spells a small tensor's elements as nested lists. Returns nothing if the tensor is large, or its data is
/// elsewhere.
std::optional<std::string> display_elements(const TensorProto& tensor);
std::string tensor_repr(const TensorProto& tensor);
/// Spells the value of any attribute but a graph.
std::string attribute_repr(const AttributeProto& attribute);
/// Spells an attribute as `attribute_repr` does, but a long list by its type, first elements and statistics.
std::string short_attribute_repr(const AttributeProto& attribute);
/// Spells one element of a list of numbers or strings.
std::string list_element_repr(const AttributeProto& attribute, int index);

}  // namespace onnx_lsp
