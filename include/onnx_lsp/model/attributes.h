#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <string_view>

namespace onnx_lsp {

using AttributeType = onnx::AttributeProto::AttributeType;

/// INTS for INT, and so on.
AttributeType list_of(AttributeType type);
/// INT for both INT and INTS.
AttributeType element_of(AttributeType type);
/// `ints`, as ONNX text spells it.
std::string attribute_type_name(AttributeType type);

/// Makes the attribute a sparse tensor of which nothing is known.
void omit_sparse_data(onnx::AttributeProto& attribute);

/// Where an attribute's next element goes: in its list or its single field, as its type says.
class AttributeSlot {
 public:
  explicit AttributeSlot(onnx::AttributeProto& attribute)
      : to_(attribute), is_list_(attribute.type() != element_of(attribute.type())) {}

  /// Returns false if the text is no number of the attribute's type.
  [[nodiscard]] bool add_number(std::string_view number) const;
  void add_string(const std::string& text) const { is_list_ ? to_.add_strings(text) : to_.set_s(text); }
  [[nodiscard]] onnx::GraphProto& add_graph() const {
    return *(is_list_ ? to_.add_graphs() : to_.mutable_g());
  }
  [[nodiscard]] onnx::TensorProto& add_tensor() const {
    return *(is_list_ ? to_.add_tensors() : to_.mutable_t());
  }
  [[nodiscard]] onnx::TypeProto& add_type() const {
    return *(is_list_ ? to_.add_type_protos() : to_.mutable_tp());
  }
  [[nodiscard]] onnx::SparseTensorProto& add_sparse_tensor() const {
    return *(is_list_ ? to_.add_sparse_tensors() : to_.mutable_sparse_tensor());
  }

 private:
  onnx::AttributeProto& to_;
  bool is_list_;
};

}  // namespace onnx_lsp
