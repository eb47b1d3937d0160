#pragma once

// Names the types of attributes, and fills in an attribute of any type.

#include <string>
#include <string_view>

#include "onnx_lsp/model/protos.h"

namespace onnx_lsp {

using AttributeType = AttributeProto::AttributeType;

/// Gives the list type for an element type, such as INTS for INT. Any other type is returned as it is.
AttributeType list_of(AttributeType type);
/// Gives the type of an attribute's elements, such as INT for both INT and INTS.
AttributeType element_of(AttributeType type);
/// Names an attribute's type as ONNX text does, such as `ints`.
std::string attribute_type_name(AttributeType type);

/// Makes the attribute a sparse tensor of which nothing is known, for a text that leaves its data out.
void omit_sparse_data(AttributeProto& attribute);

/// Adds elements to an attribute. Each goes in the attribute's list or in its single field, as its type says.
class AttributeSlot {
 public:
  explicit AttributeSlot(AttributeProto& attribute)
      : to_(attribute), is_list_(attribute.type() != element_of(attribute.type())) {}

  /// Parses a number and adds it. Returns false if the text is no number of the attribute's type.
  [[nodiscard]] bool add_number(std::string_view number) const;
  void add_string(const std::string& text) const { is_list_ ? to_.add_strings(text) : to_.set_s(text); }
  [[nodiscard]] GraphProto& add_graph() const { return *(is_list_ ? to_.add_graphs() : to_.mutable_g()); }
  [[nodiscard]] TensorProto& add_tensor() const { return *(is_list_ ? to_.add_tensors() : to_.mutable_t()); }
  [[nodiscard]] onnx::TypeProto& add_type() const {
    return *(is_list_ ? to_.add_type_protos() : to_.mutable_tp());
  }
  [[nodiscard]] onnx::SparseTensorProto& add_sparse_tensor() const {
    return *(is_list_ ? to_.add_sparse_tensors() : to_.mutable_sparse_tensor());
  }

 private:
  AttributeProto& to_;
  bool is_list_;
};

}  // namespace onnx_lsp
