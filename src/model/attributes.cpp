#include "onnx_lsp/model/attributes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <array>

#include "onnx_lsp/model/references.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using A = AttributeProto;

constexpr auto lists = std::to_array<std::pair<AttributeType, AttributeType>>({
    {A::INT, A::INTS},
    {A::FLOAT, A::FLOATS},
    {A::STRING, A::STRINGS},
    {A::TENSOR, A::TENSORS},
    {A::GRAPH, A::GRAPHS},
    {A::SPARSE_TENSOR, A::SPARSE_TENSORS},
    {A::TYPE_PROTO, A::TYPE_PROTOS},
});

}  // namespace

AttributeType list_of(AttributeType type) {
  for (const auto& [element, list] : lists) {
    if (element == type) return list;
  }
  return type;
}

AttributeType element_of(AttributeType type) {
  for (const auto& [element, list] : lists) {
    if (list == type) return element;
  }
  return type;
}

std::string attribute_type_name(AttributeType type) {
  return absl::AsciiStrToLower(A::AttributeType_Name(type));
}

void omit_sparse_data(A& attribute) {
  attribute.set_type(A::SPARSE_TENSOR);
  omit_data(*attribute.mutable_sparse_tensor()->mutable_values());
}

bool AttributeSlot::add_number(std::string_view number) const {
  if (element_of(to_.type()) == A::FLOAT) {
    float value = 0;
    if (!parse_float(number, value)) return false;
    is_list_ ? to_.add_floats(value) : to_.set_f(value);
    return true;
  }
  std::int64_t value = 0;
  if (!absl::SimpleAtoi(number, &value)) return false;
  is_list_ ? to_.add_ints(value) : to_.set_i(value);
  return true;
}

}  // namespace onnx_lsp
