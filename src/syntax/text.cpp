#include "onnx_lsp/syntax/text.h"

#include <algorithm>
#include <ranges>

#include "onnx_lsp/support/error.h"

namespace onnx_lsp {
namespace {

/// An edit makes one block of a text that has this many pieces, so that lookups stay quick.
constexpr size_t most_text_pieces = 256;
/// An edit that spans an eighth of a text or more makes one block of it, so that little old text is kept.
constexpr size_t parts_of_text = 8;

TextOffset checked_size(size_t size) {
  if (size > max_text_size) throw Error("the text is over the limit of 1 GB");
  return size;
}

}  // namespace

Text::Text(std::string content)
    : size_(checked_size(content.size())), pieces_{{std::make_shared<TextBlock>(std::move(content))}} {}

Text Text::edited(std::span<const TextEdit> edits) const {
  if (edits.empty()) return *this;
  std::uint32_t first = line_of(edits.back().range.begin);
  // A `\n` that is put after a lone `\r` makes one line end of the two.
  if (first > 0 && copy({line(first).begin - 1, line(first).begin}) == "\r") --first;
  TextRange lines{line(first).begin, line(line_of(edits.front().range.end) + 1).begin};
  size_t length = lines.end - lines.begin;
  for (const TextEdit& edit : edits) length += edit.text.size();
  const bool is_whole = pieces_.size() >= most_text_pieces || length >= size_ / parts_of_text;
  if (is_whole) lines = {0, size_};

  std::string content;
  content.reserve(length + (is_whole ? size_ : 0));
  TextOffset done = lines.begin;
  for (const TextEdit& edit : edits | std::views::reverse) {
    append_to(content, {std::exchange(done, edit.range.end), edit.range.begin});
    content += edit.text;
  }
  append_to(content, {done, lines.end});
  return is_whole ? Text(std::move(content)) : with_lines(lines, std::move(content));
}

Text Text::with_lines(TextRange range, std::string lines) const {
  Text text = *this;
  text.size_ = checked_size(size_ - (range.end - range.begin) + lines.size());
  text.joined_ = std::make_shared<Joined>();
  std::erase_if(text.pieces_, [&](const Piece& each) { return each.in_text.offset >= range.begin; });
  const Piece added{std::make_shared<TextBlock>(std::move(lines)), {}, {range.begin, line_of(range.begin)}};
  text.pieces_.push_back(added);
  if (range.end == size_) return text;

  const TextOffset length = added.block->str().size();
  const LineStart old_end{range.end, line_of(range.end)};
  const LineStart new_end{range.begin + length, added.in_text.line + added.block->line_of(length)};
  const Piece& cut = piece_at(range.end);
  text.pieces_.push_back(
      {cut.block, {cut.to_block(old_end.offset), cut.line_in_block(old_end.line)}, new_end});
  for (const Piece& each : std::span(pieces_).subspan(&cut - pieces_.data() + 1)) {
    text.pieces_.push_back({each.block,
                            each.in_block,
                            {each.in_text.offset - old_end.offset + new_end.offset,
                             each.in_text.line - old_end.line + new_end.line}});
  }
  return text;
}

std::uint32_t Text::Piece::line_in_block(std::uint32_t line) const {
  return std::min<std::uint64_t>(std::uint64_t{line} - in_text.line + in_block.line, UINT32_MAX);
}

const Text::Piece& Text::piece_at(TextOffset offset) const {
  return *std::prev(
      std::ranges::upper_bound(pieces_, offset, {}, [](const Piece& each) { return each.in_text.offset; }));
}

const Text::Piece& Text::piece_of_line(std::uint32_t number) const {
  return *std::prev(
      std::ranges::upper_bound(pieces_, number, {}, [](const Piece& each) { return each.in_text.line; }));
}

void Text::append_to(std::string& content, TextRange range) const {
  for (const Piece* piece = &piece_at(range.begin); range.begin < range.end; ++piece) {
    const TextOffset end =
        piece == &pieces_.back() ? range.end : std::min(range.end, piece[1].in_text.offset);
    content.append(piece->block->str(), piece->to_block(range.begin), end - range.begin);
    range.begin = end;
  }
}

std::string Text::copy(TextRange range) const {
  std::string content;
  content.reserve(range.end - range.begin);
  append_to(content, range);
  return content;
}

const std::string& Text::join() const {
  std::call_once(joined_->is_made, [&] { joined_->content = copy({0, size_}); });
  return joined_->content;
}

std::uint32_t Text::line_of(TextOffset offset) const {
  const Piece& piece = piece_at(offset);
  return piece.block->line_of(piece.to_block(std::min(offset, size_))) - piece.in_block.line +
         piece.in_text.line;
}

TextRange Text::line(std::uint32_t number) const {
  const Piece& piece = piece_of_line(number);
  const TextRange range = piece.block->line(piece.line_in_block(number));
  return {piece.to_text(range.begin), piece.to_text(range.end)};
}

Position Text::position(TextOffset offset) const {
  const Piece& piece = piece_at(offset);
  const Position found = piece.block->position(piece.to_block(offset));
  return {found.line - piece.in_block.line + piece.in_text.line, found.column};
}

TextOffset Text::offset(Position position) const {
  const Piece& piece = piece_of_line(position.line);
  return piece.to_text(piece.block->offset({piece.line_in_block(position.line), position.column}));
}

}  // namespace onnx_lsp
