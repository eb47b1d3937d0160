#include "onnx_lsp/report/tables.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "onnx_lsp/report/markdown.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// In a terminal, a row is wrapped at the first of these widths if it has two cells, and otherwise at the
/// second.
constexpr size_t text_width = 120;
constexpr size_t table_width = 200;

}  // namespace

void Tables::add(const Cells& head, std::vector<Cells> rows, const Cells& links) {
  if (rows.empty()) return;
  if (!text.empty()) text += "\n";
  for (Cells& row : rows) {
    for (std::string& cell : row) cell = is_markdown_ ? plain_text(cell) : printable(cell);
  }
  for (size_t at = 0; is_markdown_ && at < links.size(); ++at) {
    if (!links[at].empty()) rows[at].back() = fmt::format("[{}](<{}>)", rows[at].back(), links[at]);
  }
  if (is_markdown_) rows.insert(rows.begin(), Cells(head.size(), "---"));
  rows.insert(rows.begin(), head);
  // One long formula should not push a whole column out of sight.
  constexpr size_t widest = 48;
  std::vector<size_t> widths(head.size());
  for (const Cells& row : rows) {
    for (size_t at = 0; at + 1 < row.size(); ++at)
      widths[at] = std::max(widths[at], std::min(row[at].size(), widest));
  }
  for (const Cells& row : rows) {
    std::string line;
    for (size_t at = 0; at < row.size(); ++at)
      line += is_markdown_ ? "| " + row[at] + " " : fmt::format("{:<{}}  ", row[at], widths[at]);
    const std::string margin(std::min(line.size(), widths.front() + 2), ' ');
    (text += is_markdown_ ? line + "|"
                          : wrapped(absl::StripTrailingAsciiWhitespace(line),
                                    head.size() == 2 ? text_width : table_width, margin)) += '\n';
  }
}

}  // namespace onnx_lsp
