// Orders the lines of the compact view. They keep the model's order, except as far as it takes to keep those
// of a module together.

#include <numeric>
#include <queue>

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/compact/plan.h"

namespace onnx_lsp {
namespace {

/// Lists the modules around a node that the view shows, outermost first. Blocks of named modules are only for
/// pictures.
absl::InlinedVector<const Module*, 8> path_of(const Module& innermost) {
  absl::InlinedVector<const Module*, 8> path;
  for (const Module* in = &innermost; in->parent != nullptr; in = in->parent) {
    if (!in->holds_named) path.push_back(in);
  }
  std::ranges::reverse(path);
  return path;
}

/// Lines are known here by their places in `lines_`.
class LineOrder {
 public:
  LineOrder(const CompactPlan& plan, const Scope& scope) : plan_(plan) {
    std::vector<int> places(scope.nodes.size(), -1);
    for (const Node* node : scope.nodes) {
      const auto members = members_of(node);
      if (!plan.has_line(*node) || members.back() != node) continue;
      Line& line = lines_.emplace_back(node);
      bool needs_data = !node->bodies.empty();
      const auto read = [&](const Value* value) {
        if (value == nullptr || plan.spelling(*value) != Spelling::Name ||
            (members.size() > 1 && std::ranges::count(members, value->producer) > 0))
          return;
        const int source =
            value->scope == &scope && value->producer != nullptr ? places[value->producer->position] : -1;
        needs_data |= source < 0 || !lines_[source].can_wait;
        if (source < 0) return;
        lines_[source].readers.push_back(static_cast<int>(lines_.size()) - 1);
        ++line.unmet;
      };
      for (const Node* member : members) std::ranges::for_each(member->inputs, read);
      std::ranges::for_each(captures(*node), read);
      line.can_wait = !needs_data || plan.is_lifted(*node);
      for (const Node* member : members) places[member->position] = static_cast<int>(lines_.size()) - 1;
    }
  }

  std::vector<const Node*> run() {
    std::vector<int> order(lines_.size());
    std::iota(order.begin(), order.end(), 0);
    std::vector<Section> runs = runs_of(plan_, fixed_nodes(order));
    absl::flat_hash_set<const Module*> seen;
    if (!std::ranges::all_of(runs, [&](const Section& each) { return seen.insert(each.module).second; })) {
      order = by_module();
      runs = runs_of(plan_, fixed_nodes(order));
    }
    delay_waiting(order, runs);
    std::vector<const Node*> nodes;
    nodes.reserve(order.size());
    for (const int line : order) std::ranges::copy(members_of(lines_[line].node), std::back_inserter(nodes));
    return nodes;
  }

 private:
  struct Line {
    const Node* node;
    /// Whether the line needs no input's data, as a dequantised weight or a mask of positions does, or is
    /// shared by layers.
    bool can_wait = false;
    /// How many of the lines that it reads have not been given a place.
    int unmet = 0;
    absl::InlinedVector<int, 2> readers;
  };

  /// The nodes of a layer move together, as one line.
  [[nodiscard]] absl::InlinedVector<const Node*, 1> members_of(const Node* node) const {
    const Module* module = plan_.layer_of(*node);
    if (module == nullptr) return {node};
    return {module->layer->nodes.begin(), module->layer->nodes.end()};
  }

  [[nodiscard]] const Module& home(int line) const { return plan_.home_of(*lines_[line].node); }

  [[nodiscard]] std::vector<const Node*> fixed_nodes(const std::vector<int>& order) const {
    std::vector<const Node*> nodes;
    for (const int line : order) {
      if (!lines_[line].can_wait) nodes.push_back(lines_[line].node);
    }
    return nodes;
  }

  /// Optimisers interleave modules. This order stays in each module for as long as it has a line that is
  /// ready.
  std::vector<int> by_module() {
    using Entry = std::pair<bool, int>;
    using Queue = std::priority_queue<Entry, std::vector<Entry>, std::greater<>>;
    // A line is in the queue of each module around it. The lines that can wait are in the queue of null.
    absl::flat_hash_map<const Module*, Queue> ready;
    const auto add = [&](int line) {
      if (lines_[line].can_wait) return ready[nullptr].push({false, line});
      // A module's own lines come before those that would enter one of its children.
      for (const Module* in = &home(line); in != nullptr; in = in->parent)
        ready[in].push({in != &home(line), line});
    };
    std::vector<bool> is_placed(lines_.size());
    const auto first_in = [&](const Module* module) {
      Queue& queue = ready[module];
      while (!queue.empty() && is_placed[queue.top().second]) queue.pop();
      return queue.empty() ? -1 : queue.top().second;
    };
    for (int line = 0; line < std::ssize(lines_); ++line) {
      if (lines_[line].unmet == 0) add(line);
    }
    std::vector<int> order;
    for (const Module* current = &plan_.modules.root(*lines_.front().node->scope);
         order.size() < lines_.size();) {
      int line = first_in(nullptr);
      for (const Module* in = current; line < 0; in = in->parent) line = first_in(in);
      if (!lines_[line].can_wait) current = &home(line);
      is_placed[order.emplace_back(line)] = true;
      for (const int reader : lines_[line].readers) {
        if (--lines_[reader].unmet == 0) add(reader);
      }
    }
    return order;
  }

  /// Moves each line that can wait to just before the line that first needs it, or before that line's module.
  /// `runs` are those of the other lines.
  void delay_waiting(std::vector<int>& order, const std::vector<Section>& runs) const {
    // A line's slot is its place among the fixed lines, or that of the one that it stands before.
    std::vector<int> slots(lines_.size());
    std::vector<int> earliest(lines_.size());
    std::vector<int> fixed;
    for (const int line : order) {
      slots[line] = static_cast<int>(fixed.size());
      if (!lines_[line].can_wait) fixed.push_back(line);
      for (const int reader : lines_[line].readers)
        earliest[reader] =
            std::max(earliest[reader], lines_[line].can_wait ? earliest[line] : slots[line] + 1);
    }
    // For each fixed line, these are the slots at which the runs around it start, outermost first.
    std::vector<absl::InlinedVector<int, 8>> starts(fixed.size());
    for (const Section& run : runs) {
      for (size_t slot = run.begin; slot < run.end; ++slot)
        starts[slot].push_back(static_cast<int>(run.begin));
    }
    for (const int line : order | std::views::reverse) {
      if (!lines_[line].can_wait || lines_[line].readers.empty()) continue;
      int& slot = slots[line] = std::ranges::min(
          lines_[line].readers | std::views::transform([&](int reader) { return slots[reader]; }));
      if (slot == std::ssize(fixed)) continue;
      const size_t shared = path_of(*common_ancestor(&home(line), &home(fixed[slot]))).size();
      if (shared < starts[slot].size() && starts[slot][shared] >= earliest[line]) slot = starts[slot][shared];
    }
    std::ranges::stable_sort(order, {},
                             [&](int line) { return std::pair(slots[line], !lines_[line].can_wait); });
  }

  const CompactPlan& plan_;
  std::vector<Line> lines_;
};

}  // namespace

std::vector<Section> runs_of(const CompactPlan& plan, const std::vector<const Node*>& lines) {
  std::vector<Section> runs;
  std::vector<size_t> open;
  for (size_t line = 0; line < lines.size(); ++line) {
    auto path = path_of(plan.home_of(*lines[line]));
    if (const Module* layer = plan.layer_of(*lines[line])) path.push_back(layer);
    size_t shared = 0;
    while (shared < std::min(open.size(), path.size()) && runs[open[shared]].module == path[shared]) ++shared;
    open.resize(shared);
    for (const Module* module : std::span(path).subspan(shared)) {
      open.push_back(runs.size());
      runs.push_back({.module = module, .begin = line});
    }
    for (const size_t run : open) runs[run].end = line + 1;
  }
  return runs;
}

std::vector<const Node*> order_lines(const CompactPlan& plan, const Scope& scope) {
  return LineOrder(plan, scope).run();
}

}  // namespace onnx_lsp
