#include "onnx_lsp/syntax/lines.h"

#include <absl/hash/hash.h>

#include "onnx_lsp/syntax/lower.h"

namespace onnx_lsp {
namespace {

/// Lines are sought in blocks, which end at this many lines or at this many bytes.
constexpr size_t block_lines = 32;
constexpr size_t block_bytes = 4 << 10;
/// A block is sought up to this many bytes past where it would be had it not moved.
constexpr size_t furthest_move = 64 << 10;
/// A run has two lines at each end that are parsed, and at least one between them.
constexpr size_t fewest_lines_in_run = 5;

template <class Message>
int size_of(const Repeated<Message>* list) {
  return list != nullptr ? list->size() : 0;
}

}  // namespace

LineOwner::LineOwner(GraphProto& graph, size_t context)
    : context(absl::HashOf(context, 'g')),
      nodes(graph.mutable_node()),
      declarations(graph.mutable_value_info()),
      graph(&graph) {}

LineOwner::LineOwner(FunctionProto& function, size_t context)
    : context(absl::HashOf(context, 'f')),
      nodes(function.mutable_node()),
      declarations(function.mutable_value_info()) {}

LineOwner::LineOwner(onnx::ModelProto& model, size_t context)
    : context(absl::HashOf(context, 'm')), functions(model.mutable_functions()) {}

std::vector<TextRange> KeptLines::plan(const Text& text) {
  if (parsed_ > (8 * block_lines) + (lines_.size() / 8)) *this = {};
  runs_.clear();
  awaited_.reset();
  is_run_broken_ = false;
  is_taken_.assign(lines_.size(), false);
  std::vector<TextRange> skipped;
  Window whole{{0, text.size()}, 0};
  plan_lines(text, 0, lines_.size(), whole, skipped);
  std::ranges::sort(skipped);
  return skipped;
}

std::vector<KeptLines::Run> KeptLines::find_runs(const Text& text, const std::vector<size_t>& siblings,
                                                 Window& window) const {
  const auto line = [&](size_t position) -> const Line& { return lines_[siblings[position]]; };
  std::vector<Run> runs;
  for (size_t first = 0, last = 0; first < siblings.size(); first = ++last) {
    const TextOffset begin = line(first).range.begin;
    while (last + 1 < std::min(siblings.size(), first + block_lines) && line(last + 1).follows &&
           line(last + 1).range.end - begin < block_bytes)
      ++last;
    const TextOffset end = line(last).range.end;
    const std::string_view rest = text.slice(window.range);
    // A block joins the run before it if neither the block nor the text between the two has changed.
    if (!runs.empty() && runs.back().last + 1 == first && line(first).follows &&
        rest.starts_with(text_->slice({line(first - 1).range.end, end}))) {
      runs.back().last = last;
    } else {
      const size_t reach = size_t{end + window.shift - window.range.begin} + furthest_move;
      const size_t found = rest.substr(0, reach).find(text_->slice({begin, end}));
      if (found == std::string_view::npos) continue;
      window.shift = window.range.begin + found - begin;
      runs.push_back({first, last, window.shift});
    }
    window.range.begin = end + window.shift;
  }
  return runs;
}

void KeptLines::plan_lines(const Text& text, size_t first, size_t end, Window& window,
                           std::vector<TextRange>& skipped) {
  std::vector<size_t> siblings;
  for (size_t at = first; at < end; at = lines_[at].end) siblings.push_back(at);
  const auto plan_inside = [&](size_t position, Window& around) {
    const size_t at = siblings[position];
    if (lines_[at].end > at + 1) plan_lines(text, at + 1, lines_[at].end, around, skipped);
  };
  size_t next = 0;
  Window searched = window;
  for (const Run& run : find_runs(text, siblings, searched)) {
    Window gap{{window.range.begin, moved(siblings[run.first], run.shift).begin}, window.shift};
    for (; next < run.first; ++next) plan_inside(next, gap);
    for (; next <= run.last; ++next) {
      Window same{moved(siblings[next], run.shift), run.shift};
      plan_inside(next, same);
      // An edit next to a run may well spoil the line at its edge, so that one is not asked to vouch for it.
      if (next != run.first + 1 || run.last - run.first + 1 < fewest_lines_in_run) continue;
      const Run inner{siblings[next], siblings[run.last - 1], run.shift};
      runs_[moved(inner.first, run.shift).begin] = inner;
      next = run.last - 2;
      skipped.push_back({moved(inner.first, run.shift).end, moved(siblings[next], run.shift).end});
      std::fill(is_taken_.begin() + lines_[inner.first].end, is_taken_.begin() + lines_[siblings[next]].end,
                true);
    }
    window = {{moved(siblings[run.last], run.shift).end, window.range.end}, run.shift};
  }
  for (; next < siblings.size(); ++next) plan_inside(next, window);
}

void KeptLines::start(Lowered& lowered, std::shared_ptr<const Text> text) {
  is_keeping_ = !memory_;
  if (is_keeping_) text_ = text;
  current_ = std::move(text);
  parsed_ = 0;
  lowered.model.borrow(memory_);
  lowered.marks.reserve(marks_.size() + (marks_.size() / 16));
}

void KeptLines::keep(Lowered& lowered, const LineOwner& owner, TextRange range,
                     absl::FunctionRef<void()> lower) {
  const auto state = [&] {
    return std::tuple(lowered.errors.size(), lowered.model.unparsed_words.size(),
                      owner.graph != nullptr ? owner.graph->sparse_initializer_size() : 0);
  };
  const auto before = state();
  auto* const initializers = owner.graph != nullptr ? owner.graph->mutable_initializer() : nullptr;
  const auto [nodes, tensors, functions, declarations] = std::array{
      size_of(owner.nodes), size_of(initializers), size_of(owner.functions), size_of(owner.declarations)};
  const auto last_end = std::exchange(last_end_, std::nullopt);
  const size_t at = lines_.size();
  lines_.push_back({.range = range,
                    .context = owner.context,
                    .first_mark = static_cast<std::uint32_t>(lowered.marks.size())});
  lower();
  Line& line = lines_[at];
  line.end = lines_.size();
  last_end_.reset();
  if (state() != before) return;
  last_end_ = range.end;
  line.follows = last_end && text_->slice({*last_end, range.begin}).find_first_not_of(" \t\r\n,") ==
                                 std::string_view::npos;
  line.end_mark = lowered.marks.size();
  if (size_of(owner.nodes) > nodes) line.node = owner.nodes->Mutable(nodes);
  if (size_of(initializers) > tensors) line.initializer = initializers->Mutable(tensors);
  if (size_of(owner.functions) > functions) line.function = owner.functions->Mutable(functions);
  for (int added = declarations; added < size_of(owner.declarations); ++added)
    line.declarations.push_back(owner.declarations->Mutable(added));
  if (line.end == at + 1) return void(by_text_.try_emplace(text_->slice(range), at));
  if (line.node != nullptr) by_message_[line.node] = at;
  if (line.function != nullptr) by_message_[line.function] = at;
}

void KeptLines::stop_sharing(const void* message) {
  const auto found = by_message_.find(message);
  if (found == by_message_.end()) return;
  // A line that holds others is shared only in the middle of a run, and this one is now a run by itself.
  Line& line = lines_[found->second];
  line.follows = false;
  if (line.end < lines_.size()) lines_[line.end].follows = false;
}

void KeptLines::add(Lowered& lowered, const LineOwner& owner, TextRange range,
                    absl::FunctionRef<void()> lower) {
  if (is_keeping_) return keep(lowered, owner, range, lower);
  ++parsed_;
  if (const auto awaited = std::exchange(awaited_, std::nullopt)) is_run_broken_ |= range != *awaited;
  // A message's address is what tells it from another, so a line that has been copied needs its own.
  if (const auto found = by_text_.find(current_->slice(range));
      found == by_text_.end() || is_taken_[found->second] || lines_[found->second].context != owner.context) {
    lower();
  } else {
    is_taken_[found->second] = true;
    share(lowered, owner, found->second, range.begin - lines_[found->second].range.begin);
  }
  const auto met = runs_.find(range.begin);
  if (met == runs_.end()) return;
  const auto [first, last, shift] = met->second;
  if (range != moved(first, shift) || owner.context != lines_[first].context) return;
  runs_.erase(met);
  for (size_t at = lines_[first].end; at < last; at = lines_[at].end) share(lowered, owner, at, shift);
  awaited_ = moved(last, shift);
}

void KeptLines::share(Lowered& lowered, const LineOwner& owner, size_t at, TextOffset shift) const {
  const Line& line = lines_[at];
  if (line.node != nullptr) owner.nodes->UnsafeArenaAddAllocated(line.node);
  if (line.initializer != nullptr)
    owner.graph->mutable_initializer()->UnsafeArenaAddAllocated(line.initializer);
  if (line.function != nullptr) owner.functions->UnsafeArenaAddAllocated(line.function);
  for (auto* declaration : line.declarations) owner.declarations->UnsafeArenaAddAllocated(declaration);
  for (const Mark& mark : std::span(marks_).subspan(line.first_mark, line.end_mark - line.first_mark))
    lowered.marks.push_back({mark.part, mark.range.moved(shift)});
}

void KeptLines::finish(const Lowered& lowered) {
  current_ = nullptr;
  if (!std::exchange(is_keeping_, false)) return;
  memory_ = lowered.model.memory();
  marks_ = lowered.marks;
}

}  // namespace onnx_lsp
