#include "onnx_lsp/snapshot/revision.h"

#include <algorithm>

namespace onnx_lsp {
namespace {

/// Each revision keeps a little memory until a snapshot is next made in the usual way.
constexpr size_t most_revisions = 256;
constexpr size_t most_bytes_kept = 16 << 20;
/// A revision replaces at most this many nodes, and makes the text longer by at most this many bytes.
constexpr int most_old_nodes = 64;
constexpr TextOffset most_growth = 16 << 10;

/// Counts the owners of an object. Dropping the copy is an atomic step on the count, which orders all that
/// former owners did on other threads before what the caller does next.
template <class Object>
long owners_of(const std::shared_ptr<Object>& object) {
  return std::shared_ptr(object).use_count() - 1;
}

bool is_plain_text(const Snapshot& snapshot) {
  const Source& source = snapshot.source();
  return source.format == Format::Text && (source.errors.empty() || !snapshot.broken_stretches().empty()) &&
         !source.has_line_prefixes && !source.is_misnamed && !snapshot.literals();
}

bool has_room(const Model& model) {
  size_t bytes = 0;
  for (const Model::Memory& each : model.adopted()) bytes += each->SpaceAllocated();
  return model.adopted().size() < most_revisions && bytes < most_bytes_kept;
}

/// Whether another snapshot has the same list of nodes. Versions share whole functions and subgraphs.
bool is_shared(const Scope& scope, const Model& model, const KeptLines& kept) {
  if (scope.graph == &model.proto().graph()) return false;
  const auto* arena = scope.graph != nullptr ? scope.graph->GetArena() : scope.function->GetArena();
  const Model::Memory& memory = model.memory_of(arena);
  // The owners to expect are this model, and `kept` if it is the memory of the kept lines.
  return owners_of(memory) > (kept.memory() == memory ? 2 : 1);
}

/// Some nodes of a scope, and all the text between the nodes around them.
struct Site {
  NodeChange nodes;
  TextRange range;
};

/// Finds the nodes that a range of a snapshot's text touches.
class SiteFinder {
 public:
  explicit SiteFinder(const Snapshot& snapshot) : snapshot_(snapshot) {}

  /// Returns nothing unless the range is within one body, and touches no node that has a subgraph.
  [[nodiscard]] std::optional<Site> find(TextRange range) const {
    const Index& index = snapshot_.index();
    if (inside(index.main()).holds(range)) return find_in(index.main(), range);
    const auto first = index.scopes().begin() + 1;
    const auto last = first + index.model().proto().functions_size();
    const auto function =
        std::partition_point(first, last, [&](const Scope& each) { return inside(each).end < range.end; });
    return function != last && inside(*function).holds(range) ? find_in(*function, range) : std::nullopt;
  }

  /// Finds the nodes that a range touches, and all those in any broken stretch that is next to them. A line
  /// that does not parse may go on in the next.
  [[nodiscard]] std::optional<Site> find_with_broken(TextRange range) const {
    auto site = find(range);
    for (const BrokenStretch& each : snapshot_.broken_stretches()) {
      if (site && overlap(each.range, site->range) && !site->range.holds(each.range)) {
        return find_with_broken(
            {std::min(range.begin, each.range.begin + 1), std::max(range.end, each.range.end - 1)});
      }
    }
    return site;
  }

 private:
  static bool overlap(TextRange a, TextRange b) { return a.begin < b.end && b.begin < a.end; }

  /// Gives what is between the braces of a scope.
  [[nodiscard]] TextRange inside(const Scope& scope) const {
    const auto body = snapshot_.map().find({scope.proto(), Role::Body});
    return body ? TextRange{body->begin + 1, body->end - 1} : TextRange{1, 0};
  }

  [[nodiscard]] TextRange range_of(const Node* node) const { return snapshot_.map().locate({node->proto}); }

  [[nodiscard]] std::optional<Site> find_in(const Scope& scope, TextRange range) const {
    const auto& nodes = scope.nodes;
    const auto first = std::ranges::partition_point(
        nodes, [&](const Node* each) { return range_of(each).end < range.begin; });
    auto end = first;
    for (; end != nodes.end() && range_of(*end).begin <= range.end; ++end) {
      for (const Scope* body : (*end)->bodies) {
        if (inside(*body).holds(range)) return find_in(*body, range);
      }
      if (!(*end)->bodies.empty() || end - first == most_old_nodes) return std::nullopt;
    }
    return Site{{&scope, static_cast<int>(first - nodes.begin()), static_cast<int>(end - first)},
                {first != nodes.begin() ? range_of(first[-1]).end : inside(scope).begin,
                 end != nodes.end() ? range_of(*end).begin : inside(scope).end}};
  }

  const Snapshot& snapshot_;
};

/// Whether the node after a change starts with no name, so that what does not parse may be its start.
bool is_before_nameless(const NodeChange& change) {
  const auto& protos = change.scope->node_protos();
  const int next = change.first + change.count;
  return next < protos.size() && (protos[next].output().empty() || protos[next].output(0).empty());
}

/// Puts a stretch in the place of those within `old_range`, and gives a source the errors of all.
void replace_broken(std::vector<BrokenStretch>& all, TextRange old_range, BrokenStretch stretch,
                    Source& source) {
  std::erase_if(all, [&](const BrokenStretch& each) { return old_range.holds(each.range); });
  const auto later = std::ranges::partition_point(
      all, [&](const BrokenStretch& each) { return each.range.begin < old_range.begin; });
  for (BrokenStretch& each : std::span(later, all.end())) each.move_by(stretch.range.end - old_range.end);
  if (!stretch.errors.empty()) all.insert(later, std::move(stretch));
  source.errors.clear();
  source.model.unparsed_words.clear();
  for (const BrokenStretch& each : all) {
    std::ranges::copy(each.errors, std::back_inserter(source.errors));
    source.model.unparsed_words.insert(each.unparsed_words.begin(), each.unparsed_words.end());
  }
}

}  // namespace

void TextChange::add(TextRange range, size_t length) {
  const TextOffset end = std::max(new_end, range.end);
  begin = std::min(begin, range.begin);
  old_end += end - new_end;
  new_end = end - (range.end - range.begin) + length;
}

Snapshot::Snapshot(Snapshot&& earlier, const NodeChange& change, TextRange old_range, Stretch stretch,
                   std::shared_ptr<const Text> text, const AnalysisOptions& options)
    : bindings_(options.bindings),
      registry_(options.registry),
      indexed_(std::move(earlier.indexed_)),
      broken_(std::move(earlier.broken_)),
      map_(std::make_shared<SourceMap>(earlier.map_, old_range, stretch.syntax.range,
                                       std::move(stretch.marks))) {
  auto& [source, index, checks, inferrer] = *indexed_;
  source.text = std::move(text);
  source.model.adopt(std::move(stretch.memory));
  replace_broken(broken_, old_range, std::move(stretch.syntax), source);
  const Splice splice = index.splice(change, registry_.get());
  const bool has_same_weights = checks.note(splice);
  analyse([&] {
    return has_same_weights ? inferrer.update(std::move(earlier.inference_), index, splice, options)
                            : inferrer.infer(index, options);
  });
}

std::shared_ptr<const Snapshot> revise(std::shared_ptr<const Snapshot>& last,
                                       std::shared_ptr<const Text> text, const TextChange& change,
                                       const AnalysisOptions& options, KeptLines& kept) {
  if (change.is_empty() || change.new_end > change.old_end + most_growth || !last || owners_of(last) > 1 ||
      !is_plain_text(*last) || last->shared_registry() != options.registry ||
      last->bindings() != options.bindings || !has_room(last->model()))
    return nullptr;
  auto site = SiteFinder(*last).find_with_broken({change.begin, change.old_end});
  if (!site) return nullptr;
  auto& [nodes, old_range] = *site;
  auto stretch = read_stretch(*text, {old_range.begin, old_range.end - change.old_end + change.new_end});
  if (!stretch) return nullptr;
  // A short text is soon parsed whole, and then the recovery from its errors is that of a fresh open.
  const bool is_broken = !stretch->syntax.errors.empty();
  if (text->size() < long_text && (is_broken || last->has_syntax_errors())) return nullptr;
  if (is_broken && is_before_nameless(nodes)) return nullptr;
  nodes.protos = stretch->nodes;
  if (is_shared(*nodes.scope, last->model(), kept) || !last->index().can_splice(nodes)) return nullptr;

  for (const Node* outer = nodes.scope->owner; outer != nullptr; outer = outer->scope->owner)
    kept.stop_sharing(outer->proto);
  kept.stop_sharing(nodes.scope->root().function);
  const auto taken = std::const_pointer_cast<Snapshot>(std::exchange(last, nullptr));
  return std::make_shared<Snapshot>(std::move(*taken), nodes, old_range, std::move(*stretch), std::move(text),
                                    options);
}

}  // namespace onnx_lsp
