#include "onnx_lsp/editing/replacing.h"

#include "onnx_lsp/analysis/flow.h"
#include "onnx_lsp/editing/nodes.h"
#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/rules/builtin.h"

namespace onnx_lsp {
namespace {

using Fresh = absl::FunctionRef<std::string(const std::string&)>;

/// Puts a replacement's nodes in the place of the match's last.
void put_nodes(ChangeSet& changes, const RuleMatch& match, const Replacement& replacement,
               Repeated<NodeProto> nodes) {
  const Node& last = match.last();
  for (const NodeProto& each : nodes) {
    if (!imported_version(*last.scope->opsets, each.domain()))
      changes.import_opset(*last.scope, each.domain(), newest_opset(each.domain()).value_or(1));
  }
  changes.replace(last, std::move(nodes));
  for (const Value* value : replacement.taken_over) changes.replace(*value->producer, {});
}

/// Puts a node back if it has a result in use that is not among `replaced`, and says whether it has.
bool keep_for_other_results(ChangeSet& changes, const Node& node, const std::vector<const Value*>& replaced,
                            Fresh fresh) {
  const auto is_replaced = [&](const Value* each) { return std::ranges::count(replaced, each) > 0; };
  if (std::ranges::all_of(node.outputs,
                          [&](const Value* each) { return !is_used(each) || is_replaced(each); }))
    return false;
  Repeated<NodeProto> nodes;
  NodeProto& kept = *nodes.Add() = *node.proto;
  for (const Value* each : node.outputs | std::views::filter(is_replaced))
    kept.set_output(each->position, fresh(fmt::format("{}_unused", each->name)));
  if (!kept.name().empty()) kept.set_name(fresh(kept.name()));
  changes.replace(node, std::move(nodes));
  return true;
}

/// A function cannot read an initializer, so it keeps its Constant nodes.
void put_in_draft(Draft& draft, const RuleMatch& match, const Replacement& replacement) {
  const auto fresh = [&](const std::string& stem) { return draft.names().take(stem); };
  Repeated<NodeProto> nodes;
  absl::flat_hash_map<std::string, std::string> stored;
  for (NodeProto& node : replacement.spell(match, fresh)) {
    if (node.op_type() == "Constant" && node.output(0) != match.result->name && node.attribute(0).has_t() &&
        match.last().scope->root().function == nullptr) {
      stored[node.output(0)] =
          draft.add_constant(fmt::format("{}_number", match.result->name), node.attribute(0).t());
      continue;
    }
    for (std::string& input : *node.mutable_input()) {
      if (const auto found = stored.find(input); found != stored.end()) input = found->second;
    }
    *nodes.Add() = std::move(node);
  }
  put_nodes(draft, match, replacement, std::move(nodes));
}

/// The first rule of a name has the comment for them all.
std::string change_of(const RewriteRule& rule) {
  if (!rule.is_built_in) return rule.name.empty() ? rule.title() : rule.title() + ": replacements made";
  for (const BuiltIn text : {BuiltIn::Simplify, BuiltIn::Fuse, BuiltIn::Repair}) {
    for (const auto& each : built_in_rules(text).rules) {
      if (each->name == rule.name) return fmt::format("{}: {}", rule.name, each->comment);
    }
  }
  return rule.title();
}

class Sweeper {
 public:
  Sweeper(Draft& draft, const RuleSweep& sweep)
      : draft_(draft),
        sweep_(sweep),
        inference_(draft.infer_as_declared()),
        subject_(draft.index(), inference_) {
    for (const RewriteRule* each : sweep.rules) rules_.add(*each);
    for (const Value& value : draft.index().values())
      needs_.push_back(std::ssize(value.uses) + std::ssize(value.returns));
  }

  absl::flat_hash_map<const RewriteRule*, int> run() {
    for (const Node& node : draft_.index().nodes() | std::views::reverse) visit(node);
    draft_.commit();
    for (const Value& value : draft_.index().values()) {
      if (returned_.contains(value.name) && is_op(value.producer, "Identity"))
        draft_.try_rule(*value.producer,
                        [&] { return draft_.bypass(*value.producer, *value.producer->inputs.front()); });
    }
    draft_.commit();
    for (const RewriteRule* each : sweep_.rules) {
      if (const auto found = counts_.find(each); found != counts_.end())
        draft_.count(change_of(*each), found->second);
    }
    return std::move(counts_);
  }

 private:
  void visit(const Node& node) {
    const auto is_needed = [&](const Value* each) { return each != nullptr && needs_[each->id] > 0; };
    if (std::ranges::none_of(node.outputs, is_used) || draft_.is_edited(node)) return;
    if (std::ranges::none_of(node.outputs, is_needed)) {
      release_inputs(node);
      // A commit drops what is unused in a graph, and leaves a function whole.
      if (node.scope->root().function != nullptr) draft_.remove(node);
      return;
    }
    std::vector<const Value*> replaced;
    const auto take = [&](const RuleMatch& match) {
      return is_needed(match.result) && std::ranges::count(replaced, match.result) == 0 &&
             (!sweep_.may_replace || sweep_.may_replace(match)) && replace(match, replaced);
    };
    // Each result of a node may have a match of its own.
    for (const RewriteRule* rule : rules_.at(node)) {
      while (replaced.size() < node.outputs.size() && matcher_.match(*rule, node, take)) {
      }
    }
    const auto fresh = [&](const std::string& stem) { return draft_.names().take(stem); };
    if (!replaced.empty() && !keep_for_other_results(draft_, node, replaced, fresh)) release_inputs(node);
  }

  void release_inputs(const Node& node) {
    for (const Value* input : node.inputs) {
      if (input != nullptr) --needs_[input->id];
    }
  }

  bool replace(const RuleMatch& match, std::vector<const Value*>& replaced) {
    std::string obstacle;
    const auto replacement = replacement_for(subject_, match, sweep_.vocabularies, obstacle);
    if (!replacement || (match.rule->is_built_in && !replacement->leaves_nothing_behind(match)) ||
        std::ranges::any_of(replacement->taken_over,
                            [&](const Value* each) { return draft_.is_edited(*each->producer); }))
      return false;
    if (sweep_.observe) sweep_.observe(match, *replacement);
    const Value& result = *match.result;
    if (replacement->source != nullptr && result.returns.empty() && !is_read_in_sealed_graph(result)) {
      draft_.redirect(result, std::string(replacement->source->name));
      draft_.replace(match.last(), {});
      draft_.undeclare(result);
    } else {
      // A returned value keeps its name, which its source takes over once the sweep has left that alone.
      if (replacement->source != nullptr && result.scope->root().function == nullptr)
        returned_.emplace(result.name);
      put_in_draft(draft_, match, *replacement);
    }
    for (const Value* value : replacement->reads) ++needs_[value->id];
    replaced.push_back(&result);
    replaced.insert(replaced.end(), replacement->taken_over.begin(), replacement->taken_over.end());
    ++counts_[match.rule];
    return true;
  }

  Draft& draft_;
  const RuleSweep& sweep_;
  const Inference inference_;
  Subject subject_;
  Matcher matcher_{subject_};
  RulesByOperator rules_;
  /// How many uses each value has left, by its id.
  std::vector<std::ptrdiff_t> needs_;
  absl::flat_hash_set<std::string> returned_;
  absl::flat_hash_map<const RewriteRule*, int> counts_;
};

}  // namespace

Identities::Identities(Draft& draft, absl::FunctionRef<bool(std::string_view)> is_wanted)
    : draft_(draft), subject_(draft.index(), draft.inference()) {
  for (const auto& each : built_in_rules(BuiltIn::Simplify).rules) {
    if (is_wanted(each->name)) rules_.add(*each);
  }
}

bool Identities::apply(const Node& node) {
  const auto replace = [&](const RuleMatch& match) {
    std::string obstacle;
    const auto replacement = replacement_for(subject_, match, Vocabularies::Standard, obstacle);
    if (!replacement || !replacement->leaves_nothing_behind(match)) return false;
    if (replacement->source == nullptr) put_in_draft(draft_, match, *replacement);
    return (replacement->source == nullptr || draft_.bypass(node, *replacement->source)) &&
           draft_.count(change_of(*match.rule));
  };
  return std::ranges::any_of(rules_.at(node),
                             [&](const RewriteRule* rule) { return matcher_.match(*rule, node, replace); });
}

absl::flat_hash_map<const RewriteRule*, int> sweep_rules(Draft& draft, const RuleSweep& sweep) {
  return Sweeper(draft, sweep).run();
}

std::string explain_no_replacement(const Draft& draft, const RewriteRule& rule, Vocabularies vocabularies) {
  const Inference inference = draft.infer_as_declared();
  Subject subject(draft.index(), inference);
  const auto obstacle_to = [&](const RuleMatch& match) {
    std::string obstacle = "no output depends on it, or another rule has taken it";
    replacement_for(subject, match, vocabularies, obstacle);
    return obstacle;
  };
  return find_matches(subject, rule, {}, obstacle_to).nearest_miss;
}

void record_replacement(ChangeSet& changes, const RuleMatch& match, const Replacement& replacement,
                        Fresh fresh) {
  const Value& result = *match.result;
  bool is_kept = false;
  if (replacement.source != nullptr && result.returns.empty() && match.last().outputs.size() == 1 &&
      !is_read_in_sealed_graph(result)) {
    for (const Use& use : result.uses) changes.set_input(use, std::string(replacement.source->name));
    changes.remove(match.last());
  } else {
    put_nodes(changes, match, replacement, replacement.spell(match, fresh));
    std::vector<const Value*> replaced = replacement.taken_over;
    replaced.push_back(&result);
    is_kept = keep_for_other_results(changes, match.last(), replaced, fresh);
  }
  absl::flat_hash_set<const Node*> gone;
  if (!is_kept) gone.insert(&match.last());
  const auto is_unneeded = [&](const Value* value) {
    return value == nullptr ||
           (value->returns.empty() && std::ranges::count(replacement.reads, value) == 0 &&
            std::ranges::all_of(value->uses, [&](const Use& use) { return gone.contains(use.node); }));
  };
  for (const Node* node : replacement.unneeded) {
    if (!changes.is_edited(*node) && std::ranges::all_of(node->outputs, is_unneeded) &&
        gone.insert(node).second)
      changes.remove(*node);
  }
  for (const Value* input : match.inputs()) {
    if (!is_unneeded(input)) continue;
    if (is_op(input->producer, "Constant")) changes.remove(*input->producer);
    if (input->origin == Origin::Initializer) changes.undeclare(*input);
  }
}

}  // namespace onnx_lsp
