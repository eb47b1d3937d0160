#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "onnx_lsp/model/names.h"

namespace onnx_lsp {

std::string operator_name(std::string_view domain, std::string_view name, std::string_view overload) {
  return fmt::format("{}{}{}{}{}", domain, domain.empty() ? "" : ".", name, overload.empty() ? "" : ":",
                     overload);
}

std::string operator_name(const NodeProto& node) {
  return operator_name(node.domain(), node.op_type(), node.overload());
}

std::string dtype_name(int dtype) {
  if (dtype == 0 || !TensorProto::DataType_IsValid(dtype)) return "?";
  return TensorProto::DataType_Name(dtype);
}

std::string short_dtype(int dtype) {
  if (dtype == TensorProto::FLOAT) return "f32";
  return absl::StrReplaceAll(
      absl::AsciiStrToLower(dtype_name(dtype)),
      {{"float", "f"}, {"double", "f64"}, {"uint", "u"}, {"int", "i"}, {"complex", "c"}});
}

std::optional<int> parse_dtype(std::string_view name) {
  TensorProto::DataType dtype{};
  if (!TensorProto::DataType_Parse(absl::AsciiStrToUpper(name), &dtype)) return std::nullopt;
  return dtype;
}

}  // namespace onnx_lsp
