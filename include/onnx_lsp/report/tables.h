#pragma once

#include <string>
#include <vector>

namespace onnx_lsp {

using Cells = std::vector<std::string>;

/// Titled tables, as Markdown or aligned for a terminal. A model's text in their cells stays text.
class Tables {
 public:
  explicit Tables(bool is_markdown) : is_markdown_(is_markdown) {}

  /// Adds a table, unless it has no rows. In Markdown, the last cell of each row leads to that row's entry of
  /// `links`, if it has one that is not empty.
  void add(const Cells& head, std::vector<Cells> rows, const Cells& links = {});

  std::string text;

 private:
  bool is_markdown_;
};

}  // namespace onnx_lsp
