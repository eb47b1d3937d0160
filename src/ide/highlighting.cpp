#include "onnx_lsp/ide/highlighting.h"
#include "onnx_lsp/analysis/stored.h"

namespace onnx_lsp {
namespace {

Highlight::Kind kind_of(const Snapshot& snapshot, const Value& value) {
  using enum Highlight::Kind;
  if (value.origin == Origin::Initializer || value.initializer != nullptr || is_weight_in_node(value))
    return Initializer;
  if (value.origin != Origin::Result) return Input;
  return value.is_output ? Output : snapshot.is_shape(value) ? Shape : Result;
}

}  // namespace

std::vector<Highlight> highlights(const Snapshot& snapshot, TextRange range) {
  std::vector<Highlight> found;
  for (const Mark& token : snapshot.map().tokens_in(range)) {
    const std::string_view text = snapshot.text().slice(token.range);
    if (text.empty() || text.find_first_of("\r\n") != std::string_view::npos ||
        (!found.empty() && token.range.begin < found.back().range.end))
      continue;
    if (const Value* value = snapshot.index().value_of(token.part)) {
      found.push_back({token.range, kind_of(snapshot, *value), value->definition() == token.part});
    } else if (token.part.role == Role::Operator) {
      const bool is_call = snapshot.index().node_of(token.part.owner)->callee != nullptr;
      found.push_back({token.range, is_call ? Highlight::Kind::Function : Highlight::Kind::Operator});
    }
  }
  return found;
}

std::vector<TextRange> selection_ranges(const Snapshot& snapshot, TextOffset cursor) {
  std::vector<TextRange> ranges;
  const auto add = [&](TextRange range) {
    if (ranges.empty() || (range != ranges.back() && range.holds(ranges.back()))) ranges.push_back(range);
  };
  if (const Mark* token = snapshot.map().token_at(cursor)) add(token->range);
  for (const Mark* extent : snapshot.map().extents_at(cursor)) add(extent->range);
  add({0, snapshot.text().size()});
  return ranges;
}

}  // namespace onnx_lsp
