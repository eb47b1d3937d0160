#include "onnx_lsp/compact/page.h"

#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t compact_indent = 2;
constexpr size_t gap_before_type = 2;
constexpr size_t page_width = 120;
/// A line that is longer than this before its type does not push the column out.
constexpr size_t furthest_column = 72;
/// A column is shared by no more lines than this.
constexpr size_t most_waiting = 48;

}  // namespace

void CompactPage::start_line(int depth) {
  if (waiting_.size() >= most_waiting) flush();
  waiting_.push_back({.text = std::string(depth * compact_indent, ' '), .margin = depth * compact_indent});
}

void CompactPage::mark(const Part& part, TextOffset begin) {
  if (has_marks_) waiting_.back().marks.push_back({part, {begin, column()}});
}

void CompactPage::token(const Part& part, std::string_view text) {
  const TextOffset begin = column();
  put(text);
  mark(part, begin);
}

void CompactPage::end_with_type(std::string type, const Part& type_part, const Part& whole) {
  Line& line = waiting_.back();
  line.type = std::move(type);
  line.type_part = type_part;
  line.whole = whole;
}

void CompactPage::insert_above(const std::string& text) {
  const std::string margin(waiting_.back().margin, ' ');
  waiting_.insert(waiting_.end() - 1, {.text = wrapped(margin + text, page_width, margin + "    ")});
}

void CompactPage::add_wrapped(int depth, const std::string& text) {
  start_line(depth);
  insert_above(text);
  waiting_.pop_back();
}

TextOffset CompactPage::flush() {
  size_t column = 0;
  for (const Line& line : waiting_) {
    if (!line.type.empty() && line.text.size() <= furthest_column)
      column = std::max(column, line.text.size());
  }
  std::string& text = view_.text;
  for (const Line& line : waiting_) {
    const TextOffset begin = text.size();
    text += line.text;
    const bool fits = line.text.size() <= column && column + gap_before_type + line.type.size() <= page_width;
    if (!line.type.empty()) text.append((fits ? column - line.text.size() : 0) + gap_before_type, ' ');
    const TextOffset type = text.size();
    text += line.type;
    const TextOffset end = text.size();
    text += '\n';
    if (!has_marks_) continue;
    for (const Mark& each : line.marks)
      view_.marks.push_back({each.part, {begin + each.range.begin, begin + each.range.end}});
    if (line.type_part.owner != nullptr) view_.marks.push_back({line.type_part, {type, end}});
    if (line.whole.owner != nullptr)
      view_.marks.push_back({line.whole, {static_cast<TextOffset>(begin + line.margin), end}});
  }
  waiting_.clear();
  return text.size();
}

void CompactPage::mark_lines(const Part& part, TextOffset begin) {
  const TextOffset end = flush();
  if (has_marks_ && end > begin) view_.marks.push_back({part, {begin, end - 1}});
}

View CompactPage::finish() {
  flush();
  return std::move(view_);
}

}  // namespace onnx_lsp
