#include "onnx_lsp/syntax/tree.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

extern "C" const TSLanguage* tree_sitter_onnxir();
extern "C" const TSLanguage* tree_sitter_onnxtxt();

namespace onnx_lsp {

Syntax Syntax::operator[](std::string_view field) const {
  if (!*this) return {};
  return {ts_node_child_by_field_name(node_, field.data(), field.size()), text_};
}

Syntax::List Syntax::children() const {
  List children;
  if (!*this) return children;
  TSTreeCursor cursor = ts_tree_cursor_new(node_);
  const absl::Cleanup release = [&] { ts_tree_cursor_delete(&cursor); };
  for (bool more = ts_tree_cursor_goto_first_child(&cursor); more;
       more = ts_tree_cursor_goto_next_sibling(&cursor)) {
    children.emplace_back(ts_tree_cursor_current_node(&cursor), text_);
  }
  return children;
}

Syntax::List Syntax::items() const {
  List items = children();
  const auto rest = std::ranges::remove_if(items, [](const Syntax& child) {
    return !child.is_named() || ts_node_is_extra(child.node_) || child.is_error() || child.is_missing();
  });
  items.erase(rest.begin(), rest.end());
  return items;
}

void Tree::edit(TextRange replaced, size_t new_length) {
  if (!tree_) return;
  // Only byte offsets are ever read from the tree, so its rows and columns are left to drift.
  const TSInputEdit edit{.start_byte = replaced.begin,
                         .old_end_byte = replaced.end,
                         .new_end_byte = static_cast<TextOffset>(replaced.begin + new_length)};
  ts_tree_edit(tree_.get(), &edit);
}

void Tree::parse(const Text& text, Format dialect, const ShouldStop& should_stop,
                 std::span<const TextRange> skipped) {
  const std::unique_ptr<TSParser, decltype(&ts_parser_delete)> parser(ts_parser_new(), ts_parser_delete);
  ts_parser_set_language(parser.get(),
                         dialect == Format::Display ? tree_sitter_onnxir() : tree_sitter_onnxtxt());
  std::vector<TSRange> included{{.end_point = {UINT32_MAX, 0}, .end_byte = UINT32_MAX}};
  for (const TextRange gap : skipped) {
    included.push_back({{text.line_of(gap.end), 0}, {UINT32_MAX, 0}, gap.end, UINT32_MAX});
    TSRange& before = included[included.size() - 2];
    before.end_point = {text.line_of(gap.begin), 0};
    before.end_byte = gap.begin;
  }
  if (!skipped.empty()) ts_parser_set_included_ranges(parser.get(), included.data(), included.size());
  std::string_view content = text.str();
  ShouldStop stop = should_stop;
  const TSInput input{
      .payload = &content,
      .read =
          [](void* payload, std::uint32_t offset, TSPoint, std::uint32_t* length) {
            const auto& all = *static_cast<std::string_view*>(payload);
            const auto rest = all.substr(std::min<size_t>(offset, all.size()));
            *length = rest.size();
            return rest.data();  // NOLINT(bugprone-suspicious-stringview-data-usage): its length is given
          },
      .encoding = TSInputEncodingUTF8};
  const TSParseOptions options{.payload = &stop, .progress_callback = [](TSParseState* state) {
                                 const auto& ask = *static_cast<ShouldStop*>(state->payload);
                                 return ask && ask();
                               }};
  const auto run = [&](const TSTree* old) {
    TSTree* parsed = ts_parser_parse_with_options(parser.get(), old, input, options);
    if (parsed == nullptr) throw Cancelled();
    tree_.reset(parsed);
    dialect_ = dialect;
  };
  const bool can_reuse = tree_ && dialect == dialect_;
  run(can_reuse ? tree_.get() : nullptr);
  // Recovery from an error depends on what was reused, and a result must not depend on the edits behind it.
  if (can_reuse && root(text).has_error()) run(nullptr);
}

}  // namespace onnx_lsp
