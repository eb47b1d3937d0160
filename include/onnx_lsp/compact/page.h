#pragma once

// Lays out the lines of the compact view, with their types in a column, and keeps their marks.

#include "onnx_lsp/print/display.h"

namespace onnx_lsp {

/// A text that is written a line at a time. Lines wait until a heading or the end, to learn their column.
class CompactPage {
 public:
  /// A page that has no marks is quicker to write.
  explicit CompactPage(bool has_marks) : has_marks_(has_marks) {}

  /// Starts a line, `depth` levels in from the edge.
  void start_line(int depth);
  void put(std::string_view text) { waiting_.back().text += text; }
  /// Gives the place in the current line at which the next text goes.
  [[nodiscard]] TextOffset column() const { return waiting_.back().text.size(); }
  /// Marks the current line from the column `begin` to its end so far.
  void mark(const Part& part, TextOffset begin);
  void token(const Part& part, std::string_view text);
  /// Ends the current line with a type. `type_part` marks the type and `whole` the line, where they have an
  /// owner.
  void end_with_type(std::string type, const Part& type_part, const Part& whole);
  /// Puts a line without marks before the current one, and wraps it if it is long.
  void insert_above(const std::string& text);
  /// Adds a whole line without marks, and wraps it if it is long.
  void add_wrapped(int depth, const std::string& text);

  /// Writes the lines that wait, and gives the offset at which the next one will start.
  TextOffset flush();
  /// Marks the lines from the offset `begin` to the last one, which ends them all.
  void mark_lines(const Part& part, TextOffset begin);
  [[nodiscard]] size_t written_size() const { return view_.text.size(); }
  View finish();

 private:
  struct Line {
    std::string text;
    size_t margin = 0;
    std::string type;
    Part type_part;
    Part whole;
    /// The line's marks, with ranges that count from its start.
    std::vector<Mark> marks;
  };

  const bool has_marks_;
  std::vector<Line> waiting_;
  View view_;
};

}  // namespace onnx_lsp
