// Searches for a way to follow a batch through a whole graph. At size 1, a Reshape may put it in several
// places, and only a later node tells which is meant.

#include "onnx_lsp/rewrite/sizes/batch.h"
#include "onnx_lsp/analysis/flow.h"

namespace onnx_lsp {
namespace {

/// The search takes this many steps for each node, and at least for a thousand nodes, before it gives up.
constexpr size_t steps_for_each_node = 200;
constexpr size_t least_nodes_budgeted = 1000;

class BatchSearch {
 public:
  BatchSearch(Draft& draft, const std::vector<InputAxis>& axes, std::int64_t size)
      : draft_(draft),
        nodes_(draft.index().main().nodes),
        first_(axes.front()),
        size_(size),
        states_(nodes_.size()) {
    for (const InputAxis& each : axes) places_[draft.index().main().find(each.input)] = {each.axis};
  }

  void run() {
    std::optional<std::pair<int, std::string>> farthest;
    size_t budget = steps_for_each_node * std::max(nodes_.size(), least_nodes_budgeted);
    const std::vector<bool> is_live = find_live_nodes(draft_.index());
    for (int at = 0; at < std::ssize(nodes_); --budget) {
      try {
        if (is_live[nodes_[at]->id]) follow(*nodes_[at]);
        ++at;
      } catch (const RowsMix& mix) {
        if (!farthest || at > farthest->first) farthest.emplace(at, mix.reason);
        const int back = next_choice(mix.input != nullptr ? chooser_of(mix.input) : states_[at].earlier);
        if (back < 0 || budget < nodes_.size()) throw Refusal(*nodes_[farthest->first], farthest->second);
        for (; at > back; --at) states_[at] = {};
      }
    }
    mend();
  }

 private:
  struct State {
    size_t choice = 0;
    size_t choices = 1;
    /// The position of the last node upstream that had a choice, or -1.
    int earlier = -1;
    std::vector<BatchStep::Mend> mends;
  };

  [[nodiscard]] int chooser_of(const Value* value) const {
    if (value->producer == nullptr) return -1;
    const State& state = states_[value->producer->position];
    return state.choices > 1 ? value->producer->position : state.earlier;
  }

  /// Moves on to the next choice of a node, or of the last before it that has one left, and gives its
  /// position.
  int next_choice(int position) {
    while (position >= 0 && ++states_[position].choice == states_[position].choices)
      position = states_[position].earlier;
    return position;
  }

  void follow(const Node& node) {
    State& state = states_[node.position];
    for (const Value* output : node.outputs) places_.erase(output);
    bool reads_batch = false;
    for (const Value* input : reads(node)) {
      if (!places_.contains(input)) continue;
      reads_batch = true;
      state.earlier = std::max(state.earlier, chooser_of(input));
    }
    if (reads_batch) {
      BatchStep step{draft_, node, size_, places_, state.choice};
      follow_batch(step);
      state.choices = step.choices;
      state.mends = std::move(step.mends);
    }
    const bool is_traced = reads_batch || std::ranges::any_of(reads(node), [&](const Value* each) {
                             return traced_.contains(each);
                           });
    for (const Value* output : node.outputs) {
      const auto place = places_.find(output);
      if (output != nullptr && place != places_.end() && output->is_output && place->second.outer != 1)
        throw RowsMix{output, "the rows of a batch would be interleaved in its result, which is an output"};
      if (output == nullptr || place != places_.end()) continue;
      if (is_random(node) && !is_op(&node, "Dropout"))
        throw Refusal(node, "it would draw the same random numbers for every row of a batch");
      if (is_traced && output->is_output)
        throw Refusal(
            node, "its result is an output, and is made from the shape of the batch and not from its rows");
      if (is_traced) traced_.insert(output);
    }
  }

  void mend() {
    std::string rows;
    for (const Node* node : nodes_) {
      const auto name_rows = [&] {
        if (rows.empty())
          rows = draft_.insert(
              *node, "Gather",
              {draft_.insert(*node, "Shape", {first_.input}), draft_.add_integers({first_.axis})});
        return rows;
      };
      for (const auto& each : states_[node->position].mends) each(draft_, name_rows);
      if (!states_[node->position].mends.empty()) draft_.count("nodes mended");
    }
  }

  Draft& draft_;
  const std::vector<const Node*>& nodes_;
  const InputAxis first_;
  const std::int64_t size_;
  std::vector<State> states_;
  absl::flat_hash_map<const Value*, BatchPlace> places_;
  /// The values that come from the shape of one that has the batch, and so stay as they were traced.
  absl::flat_hash_set<const Value*> traced_;
};

}  // namespace

void free_batch(Draft& draft, const std::vector<InputAxis>& axes, std::int64_t size) {
  BatchSearch(draft, axes, size).run();
}

}  // namespace onnx_lsp
