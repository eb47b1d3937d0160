#include "onnx_lsp/syntax/lines.h"
#include "onnx_lsp/syntax/lower.h"

namespace onnx_lsp {

void KeptLines::start(Lowered& lowered, std::shared_ptr<const Text> text, std::string context) {
  constexpr size_t few = 64;
  if (!memory_ || context != context_ || misses_ > few + lines_.size() / 8) {
    *this = {};
    text_ = text;
    context_ = std::move(context);
  }
  is_keeping_ = !memory_;
  current_ = std::move(text);
  is_taken_.assign(lines_.size(), false);
  next_ = misses_ = 0;
  lowered.model.borrow(memory_);
  lowered.marks.reserve(marks_.size() + few);
}

void KeptLines::keep(Lowered& lowered, onnx::GraphProto& graph, TextRange range, absl::FunctionRef<void()> lower) {
  const auto state = [&] { return std::pair(lowered.errors.size(), graph.sparse_initializer_size()); };
  const auto before = state();
  const int nodes = graph.node_size();
  const int initializers = graph.initializer_size();
  const int declarations = graph.value_info_size();
  Line line{range, lowered.marks.size()};
  lower();
  if (state() != before) return;
  line.end_mark = lowered.marks.size();
  if (graph.node_size() > nodes) line.node = graph.mutable_node(nodes);
  if (graph.initializer_size() > initializers) line.initializer = graph.mutable_initializer(initializers);
  for (int at = declarations; at < graph.value_info_size(); ++at) line.declarations.push_back(graph.mutable_value_info(at));
  by_text_.try_emplace(text_->slice(range), lines_.size());
  lines_.push_back(std::move(line));
}

void KeptLines::add(Lowered& lowered, onnx::GraphProto& graph, TextRange range, absl::FunctionRef<void()> lower) {
  if (is_keeping_) return keep(lowered, graph, range, lower);
  const std::string_view text = current_->slice(range);
  size_t at = next_;
  if (at >= lines_.size() || text_->slice(lines_[at].range) != text) {
    const auto found = by_text_.find(text);
    at = found != by_text_.end() ? found->second : lines_.size();
  }
  // A message's address is what tells it from another, so a line that has been copied needs its own.
  if (at == lines_.size() || is_taken_[at]) {
    ++misses_;
    return lower();
  }
  is_taken_[at] = true;
  next_ = at + 1;
  const Line& line = lines_[at];
  if (line.node != nullptr) graph.mutable_node()->UnsafeArenaAddAllocated(line.node);
  if (line.initializer != nullptr) graph.mutable_initializer()->UnsafeArenaAddAllocated(line.initializer);
  for (auto* declaration : line.declarations) graph.mutable_value_info()->UnsafeArenaAddAllocated(declaration);
  const TextOffset shift = range.begin - line.range.begin;
  for (const Mark& mark : std::span(marks_).subspan(line.first_mark, line.end_mark - line.first_mark))
    lowered.marks.push_back({mark.part, {mark.range.begin + shift, mark.range.end + shift}});
}

void KeptLines::finish(const Lowered& lowered) {
  current_ = nullptr;
  if (!std::exchange(is_keeping_, false)) return;
  memory_ = lowered.model.memory();
  marks_ = lowered.marks;
}

}  // namespace onnx_lsp
