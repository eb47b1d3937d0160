#include "onnx_lsp/syntax/tree.h"

#include "onnx_lsp/syntax/onnx_text/plain_lines.h"
#include "onnx_lsp/syntax/parser.h"

namespace onnx_lsp {

Syntax Syntax::operator[](std::string_view field) const {
  for (const auto* child = entry_ + 1; child != entry_ + entry_->size; child += child->size) {
    if (child->field != 0 && vocabulary_->fields[child->field] == field) return {child, text_, vocabulary_};
  }
  return {};
}

Syntax::List Syntax::children() const {
  List children;
  for (const auto* child = entry_ + 1; child != entry_ + entry_->size; child += child->size)
    children.emplace_back(child, text_, vocabulary_);
  return children;
}

Syntax::List Syntax::items() const {
  List items;
  for (const auto* child = entry_ + 1; child != entry_ + entry_->size; child += child->size) {
    if (child->is_named && !child->is_extra && !child->is_error && !child->is_missing)
      items.emplace_back(child, text_, vocabulary_);
  }
  return items;
}

Tree::Tree(const Text& text, Format dialect, const ShouldStop& should_stop,
           std::span<const TextRange> skipped)
    : dialect_(dialect) {
  const bool cuts_lines = dialect == Format::Text && text.size() >= long_text;
  std::vector<Cutout> cutouts;
  TextOffset done = 0;
  for (const TextRange range : skipped) {
    if (cuts_lines) cut_plain_lines(text.str(), {done, range.begin}, cutouts);
    done = cutouts.emplace_back(Cutout{range}).range.end;
  }
  if (cuts_lines) cut_plain_lines(text.str(), {done, text.size()}, cutouts);
  for (bool is_retry = false;; is_retry = true) {
    const Abridged rest(text.str(), cutouts);
    const Parsed parsed = run_parser(rest.text(), Vocabulary::of(dialect_), should_stop);
    std::vector<size_t> misfits;
    entries_ = rest.list(ts_tree_root_node(parsed.tree.get()), Vocabulary::of(dialect_), misfits);
    if (misfits.empty()) {
      for (const TextRange range : parsed.passed_over) passed_over_.push_back(rest.in_whole(range));
      return;
    }
    // The lines that did not fit are parsed with the rest, and if others then do not, all are.
    for (const size_t misfit : misfits) cutouts[misfit].entries.clear();
    std::erase_if(cutouts, [&](const Cutout& each) {
      return each.content != Cutout::Content::Nothing && (is_retry || each.entries.empty());
    });
  }
}

}  // namespace onnx_lsp
