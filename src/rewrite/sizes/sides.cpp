// Frees the sizes that are no batch, and makes sure that the model then runs at other sizes.

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/sizes/side_rules.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// The nodes of these operators may have baked a size in.
constexpr std::string_view sized_operators =
    "AveragePool Expand LpPool MaxPool MaxUnpool Reshape Resize Slice Split Tile Upsample";
/// A side may have to be a multiple of a network's stride, or a few more than one. No stride is above this.
constexpr std::int64_t widest_stride = 256;

Dim at_sizes(const Dim& size, const Bindings& sizes) {
  return size.substitute([&](const Dim& symbol) {
    const auto found = sizes.find(symbol.text());
    return found != sizes.end() ? Dim(found->second) : symbol;
  });
}

/// Gives the first node that cannot run at these sizes. With `ignores_bounds`, a node that only limits how
/// large a size may be is passed over.
const Node* first_to_refuse(const Draft& draft, const Bindings& sizes, bool ignores_bounds) {
  for (const auto& [condition, node] : draft.inference().conditions) {
    if ((!ignores_bounds || !condition.slack.is_formula()) &&
        never_holds(condition.substitute([&](const Dim& each) { return at_sizes(each, sizes); })))
      return node;
  }
  return nullptr;
}

/// Gives the first node that refuses twice the size, unless the model runs at some size that is about that
/// much larger. A nearer size proves nothing, since it may be rounded to the same feature map.
const Node* find_pin(const Draft& draft, const Bindings& traced, const std::string& symbol) {
  const std::int64_t own = traced.at(symbol);
  const auto refuser = [&](std::int64_t times, std::int64_t stride, bool moves_equals) {
    Bindings sizes = traced;
    for (auto& [name, size] : sizes) {
      if (name == symbol || (moves_equals && size == own))
        size = (Dim(size) + (ceil_div(Dim(size) * times, stride) * stride)).integer().value_or(size);
    }
    return first_to_refuse(draft, sizes, true);
  };
  // A model may take any square, and nothing else.
  for (const bool moves_equals : {false, true}) {
    if (refuser(1, 1, moves_equals) == nullptr || refuser(2, 1, moves_equals) == nullptr ||
        refuser(1, widest_stride, moves_equals) == nullptr)
      return nullptr;
  }
  return refuser(1, 1, false);
}

void require_other_sizes(const Draft& draft, const Bindings& traced, const Bindings& wanted) {
  for (const auto& [symbol, size] : traced) {
    if (const Node* pin = wanted.contains(symbol) ? nullptr : find_pin(draft, traced, symbol))
      throw Refusal(*pin, fmt::format("it runs only where that size is {}", size));
  }
  if (wanted.empty()) return;
  Bindings sizes = wanted;
  sizes.insert(traced.begin(), traced.end());
  if (const Node* pin = first_to_refuse(draft, sizes, false))
    throw Refusal(*pin, "it would not run at these sizes");
}

}  // namespace

bool SideRules::is_free(const Dim& size) const {
  return std::ranges::any_of(size.symbols(), [&](const Dim& each) { return traced_.contains(each.text()); });
}

bool SideRules::has_free_size(const Value* value) const {
  const auto& sizes = draft_.facts(value).shape;
  return sizes && std::ranges::any_of(*sizes, [&](const Dim& each) { return is_free(each); });
}

Dim SideRules::traced(const Dim& size) const { return at_sizes(size, traced_); }

Dims SideRules::shape(const Value* value) const { return draft_.facts(value).shape.value_or(Dims()); }

std::string SideRules::write(const Node& node, const Dims& sizes) {
  std::string name = writer_->write(node, sizes);
  if (name.empty()) is_baked(node, "sizes");
  return name;
}

bool SideRules::keeps(const Node& node, std::string_view reason) {
  has_guessed = true;
  if (!keeps_doubtful_ && !doubt && !reason.empty()) doubt.emplace(node, reason);
  return keeps_doubtful_;
}

void SideRules::is_baked(const Node& node, std::string_view what) {
  throw Refusal(node,
                fmt::format("it has the old size baked into its {}, in a way that cannot be mended", what));
}

void SideRules::mend(const Node& node) {
  const bool is_lost = std::ranges::any_of(shape(input_of(node, 0)), [&](const Dim& each) {
    return !each.is_known() &&
           (draft_.inference().limits.contains(each.cause()) || is_op(each.cause(), "Concat"));
  });
  if (is_lost && is_op(&node, sized_operators) &&
      std::ranges::none_of(node.inputs | std::views::drop(1),
                           [&](const Value* each) { return following_.contains(each); }))
    throw Refusal(node, "too little is known of its input's shape to follow the new sizes");
  if (is_op(&node, "Reshape")) return reshape(node);
  if (is_op(&node, "Flatten")) return flatten(node);
  if (is_op(&node, "Squeeze")) return squeeze(node);
  if (is_op(&node, "Slice")) return slice(node);
  if (is_op(&node, "Split")) return split(node);
  if (is_op(&node, "Pad")) return pad(node);
  if (is_op(&node, "Gather GatherElements GatherND GridSample ScatterElements ScatterND TopK"))
    return index(node);
  if (is_op(&node, "Resize Upsample")) return resize(node);
  if (is_op(&node, "Expand MaxUnpool Tile")) return fill(node);
  if (is_op(&node, "AveragePool LpPool MaxPool")) return pool(node);
  if (is_op(&node, "ReduceSum")) return sum(node);
  if (is_op(&node, "Concat")) concat(node);
  if (is_op(&node, "Concat") || has_trait(&node, Trait::Elementwise)) return meet(node);
  const bool states_shape = is_op(&node, "Col2Im") ? draft_.integers(input_of(node, 1)).has_value()
                                                   : !integers_of(node, "output_shape").empty();
  if (states_shape && has_free_size(input_of(node, 0))) is_baked(node, "result's shape");
}

void SideRules::visit(const Scope& scope, SizeWriter writer) {
  const auto offer = [&](const Value* value) {
    writer.offer(*value);
    if (!has_free_size(value)) return;
    following_.insert(value);
    const Dims sizes = shape(value);
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (!is_free(sizes[axis])) continue;
      auto& alike = seen_[{sizes.size(), axis, traced(sizes[axis])}];
      if (std::ranges::count(alike, sizes[axis]) == 0) alike.push_back(sizes[axis]);
    }
  };
  std::ranges::for_each(scope.inputs | std::views::filter([](const Value* each) { return each != nullptr; }),
                        offer);
  for (const Node* node : scope.nodes) {
    const std::vector<const Value*> read = reads(*node);
    const auto reads_any = [&](const auto& values) {
      return std::ranges::any_of(read, [&](const Value* each) { return values.contains(each); });
    };
    const bool follows = reads_any(following_);
    const std::pair key(scope.id, node->outputs.empty() ? "" : node->proto->output(0));
    // A node that matches an earlier tensor's size must see all of those as they will be.
    bool waits = reads_any(waiting_) || (!waiting_.empty() && is_op(node, "Expand MaxUnpool Resize Tile") &&
                                         !settled_.contains(key));
    if (!waits && follows && is_understood(*node) && result_of(*node) != nullptr &&
        settled_.insert(key).second) {
      writer_ = &writer;
      mend(*node);
      waits = draft_.is_edited(*node);
      if (waits) draft_.count("nodes mended");
      for (const auto& added : draft_.inserted_before(*node)) settled_.emplace(scope.id, added.output(0));
    }
    const size_t waited = waiting_.size();
    for (const Scope* body : node->bodies) {
      if (!waits && follows && !is_in_sealed_graph(*body)) visit(*body, writer);
    }
    waits = waits || waiting_.size() > waited;
    for (const Value* output : node->outputs) {
      if (output == nullptr) continue;
      if (follows) following_.insert(output);
      waits ? void(waiting_.insert(output)) : offer(output);
    }
  }
}

/// A detector may give its anchors as an output of their own, beside a prediction for each.
void SideRules::require_free_outputs() const {
  constexpr std::int64_t fewest_anchors = 16;
  absl::flat_hash_set<Dim> counts;
  for (const Value* output : draft_.index().main().outputs) {
    for (const Dim& size : shape(output)) {
      if (is_free(size) && at_most(fewest_anchors, traced(size))) counts.insert(traced(size));
    }
  }
  for (const Value* output : draft_.index().main().outputs) {
    const auto is_count = [&](const Dim& size) { return counts.contains(size); };
    if (output != nullptr && output->origin != Origin::Input && !following_.contains(output) &&
        std::ranges::any_of(shape(output), is_count)) {
      const std::string reason =
          fmt::format("the output {} is a table for the old size", quote(output->name));
      throw output->producer != nullptr ? Refusal(*output->producer, reason) : Refusal(reason);
    }
  }
}

void SideRules::run() {
  do {
    waiting_.clear();
    following_.clear();
    seen_.clear();
    visit(draft_.index().main(), SizeWriter(draft_, false));
  } while (draft_.commit());
  require_free_outputs();
}

void free_sides(Draft& draft, const Bindings& traced, const Bindings& wanted) {
  resolve_known_ifs(draft);
  Draft::State original = draft.copy();
  SideRules following(draft, traced, false);
  try {
    following.run();
    require_other_sizes(draft, traced, wanted);
  } catch (const Refusal& pinned) {
    if (!following.has_guessed) throw;
    // If the weights take one size only, a node before them may be there to bring any input to that size.
    draft.restore(std::move(original));
    try {
      SideRules(draft, traced, true).run();
      return require_other_sizes(draft, traced, wanted);
    } catch (const Refusal&) {
      throw Refusal(pinned);
    }
  }
  if (following.doubt) throw Refusal(*following.doubt);
}

}  // namespace onnx_lsp
