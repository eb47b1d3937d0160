#include "onnx_lsp/ide/edit/comments.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include "onnx_lsp/support/alignment.h"
#include "onnx_lsp/syntax/tokens.h"

namespace onnx_lsp {
namespace {

/// Gives the tokens of code, each with any comments before it as a part of its space.
Tokens code_in(std::string_view text) {
  Tokens code;
  const char* end = text.data();
  for (const Token& token : tokens_of(text)) {
    if (token.is_comment()) continue;
    code.push_back({{end, &token.text.front()}, token.text});
    end = token.text.data() + token.text.size();
  }
  return code;
}

/// Pairs equal tokens, and then the others in their order, as when each number of a tensor is rounded.
Alignment pair_tokens(const Tokens& before, const Tokens& after) {
  Alignment pairs(before.size(), after.size());
  if (before.size() != after.size()) pairs.pair_by(before, after, std::mem_fn(&Token::text));
  for (Alignment::Gap gap : pairs.gaps()) {
    while (gap.old_begin < gap.old_end && gap.new_begin < gap.new_end)
      pairs.pair(gap.old_begin++, gap.new_begin++);
  }
  return pairs;
}

}  // namespace

std::string with_comments_of(std::string_view old_text, std::string_view new_text, std::string_view margin) {
  const std::string old_lines = absl::StrReplaceAll(old_text, {{"\r\n", "\n"}, {"\r", "\n"}});
  if (std::ranges::none_of(tokens_of(old_lines), &Token::is_comment)) return std::string(new_text);
  const Tokens before = code_in(old_lines);
  const Tokens after = code_in(new_text);
  std::string text;
  // The comments whose place has gone, which wait for the next place where a line can end.
  std::string waiting;
  const auto postpone_comments = [&](const Token& old) {
    for (const Token& comment : tokens_of(old.space)) waiting += fmt::format("{}\n{}", comment.text, margin);
  };
  // For each bracket that is open, whether it holds a list, and not the nodes of a subgraph.
  std::vector<bool> open;
  const auto write = [&](size_t at, const Token* old) {
    const Token& token = after[at];
    const bool is_in_list = !open.empty() && open.back();
    const bool can_end_line = is_in_list || token.starts_line();
    const bool keeps_space = old != nullptr && (old->starts_line() ? can_end_line : is_in_list);
    if (old != nullptr && !keeps_space) postpone_comments(*old);
    if (can_end_line && !waiting.empty()) text += "  " + std::exchange(waiting, "");
    // An old token may have stood close to a bracket, where the new one follows a word.
    (text += keeps_space && !old->space.empty() ? old->space : token.space) += token.text;
    if (token.text.size() != 1) return;
    if (absl::StrContains("([{<", token.text))
      open.push_back(token.text != "{" || at == 0 || !absl::StrContains(")>", after[at - 1].text));
    if (absl::StrContains(")]}>", token.text) && !open.empty()) open.pop_back();
  };
  for (const Alignment::Gap& gap : pair_tokens(before, after).gaps()) {
    for (size_t at = gap.old_begin; at < gap.old_end; ++at) postpone_comments(before[at]);
    for (size_t at = gap.new_begin; at < gap.new_end; ++at) write(at, nullptr);
    if (gap.old_end < before.size()) write(gap.new_end, &before[gap.old_end]);
  }
  return waiting + text;
}

}  // namespace onnx_lsp
