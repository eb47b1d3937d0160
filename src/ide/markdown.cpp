#include "onnx_lsp/ide/markdown.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "onnx_lsp/model/spelling.h"

namespace onnx_lsp {
namespace {

/// More backticks than any run of them in the text.
std::string fence(std::string_view text, size_t least) {
  size_t run = 0;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    least = std::max(least, run + 1);
  }
  std::string backticks(least, '`');
  return backticks;
}

}  // namespace

std::string code_span(std::string_view text) {
  const std::string content = printable(text);
  const std::string mark = fence(content, 1);
  const std::string pad = mark.size() > 1 || content.empty() ? " " : "";
  return mark + pad + content + pad + mark;
}

std::string code_block(const std::vector<std::string>& lines) {
  std::string content;
  for (const auto& line : lines) content += printable(line) + "\n";
  const std::string mark = fence(content, 3);
  return mark + "onnx-hover\n" + content + mark;
}

std::string plain_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    if (absl::ascii_ispunct(c) && c != ',' && c != '\'' && c != ';') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace onnx_lsp
