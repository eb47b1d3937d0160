#include "onnx_lsp/model/spelling.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <utf8_validity.h>

#include <algorithm>

namespace onnx_lsp {
namespace {

/// The length of the character at the start of `text` if it moves a cursor or ends a line, else 0.
size_t control_length(std::string_view text) {
  if (absl::ascii_iscntrl(text[0])) return 1;
  if (text[0] == '\xC2' && static_cast<unsigned char>(text[1]) < 0xA0) return 2;
  return text.starts_with("\u2028") || text.starts_with("\u2029") ? 3 : 0;
}

std::string with_point(std::string text) {
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace

std::string printable(std::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isprint)) return std::string(text);
  std::string result;
  size_t valid = 0;
  while (!text.empty()) {
    if (valid == 0) valid = utf8_range::SpanStructurallyValid(text);
    const size_t escaped = valid == 0 ? 1 : control_length(text);
    if (escaped == 0) result += text[0];
    for (const char byte : text.substr(0, escaped)) {
      result += byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
    const size_t taken = std::max<size_t>(escaped, 1);
    text.remove_prefix(taken);
    valid -= std::min(valid, taken);
  }
  return result;
}

std::string quote(std::string_view name) {
  constexpr size_t longest = 200;
  if (name.size() <= longest) return "'" + printable(name) + "'";
  return "'" + printable(name.substr(0, utf8_range::SpanStructurallyValid(name.substr(0, longest)))) + "…'";
}

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

bool is_identifier(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) &&
         std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

std::string operator_name(std::string_view domain, std::string_view name, std::string_view overload) {
  return fmt::format("{}{}{}{}{}", domain, domain.empty() ? "" : ".", name, overload.empty() ? "" : ":",
                     overload);
}

std::string operator_name(const onnx::NodeProto& node) {
  return operator_name(node.domain(), node.op_type(), node.overload());
}

std::string dtype_name(int dtype) {
  if (dtype == 0 || !onnx::TensorProto::DataType_IsValid(dtype)) return "?";
  return onnx::TensorProto::DataType_Name(dtype);
}

std::optional<int> parse_dtype(std::string_view name) {
  onnx::TensorProto::DataType dtype{};
  if (!onnx::TensorProto::DataType_Parse(absl::AsciiStrToUpper(name), &dtype)) return std::nullopt;
  return dtype;
}

std::string float_text(float value) { return with_point(fmt::to_string(value)); }
std::string float_text(double value) { return with_point(fmt::to_string(value)); }

}  // namespace onnx_lsp
