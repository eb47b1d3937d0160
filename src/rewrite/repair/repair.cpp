#include "onnx_lsp/rewrite/repair/repair.h"

#include "onnx_lsp/deploy/placement.h"
#include "onnx_lsp/editing/replacing.h"
#include "onnx_lsp/editing/subgraphs.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/rewrite/errors.h"
#include "onnx_lsp/rewrite/opset/opset_steps.h"
#include "onnx_lsp/rewrite/simplify/simplify.h"
#include "onnx_lsp/rules/builtin.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// The nodes that a repair makes are repaired in turn, down to this depth.
constexpr int deepest_repair = 3;
constexpr size_t most_opsets_tried = 6;
/// Each try infers the model again, so they end when they have gone over about this many nodes.
constexpr std::int64_t nodes_tried = 2'000'000;
constexpr std::int64_t least_tries = 40;
constexpr std::int64_t most_tries = 600;

/// The names of the repairs that are not in src/rules/builtin/repair.onnxrules.
constexpr std::string_view by_definition = "definition";
constexpr std::string_view by_older_form = "older_form";
constexpr std::string_view by_other_dtype = "other_dtype";

using OperatorNames = std::set<std::string, std::less<>>;

/// What the targets do not take of a draft.
struct Shortfall {
  /// The numbers of versions and nodes that are refused, and of nodes that are left to the CPU.
  std::array<size_t, 3> counts{};
  /// The nodes that may be repaired, by their operators.
  std::map<std::string, std::set<size_t>, std::less<>> nodes;

  [[nodiscard]] bool is_none() const { return counts == std::array<size_t, 3>{}; }
};

class Repairer {
 public:
  Repairer(Draft& draft, const RewriteRequest& request, const StepNames& skipped, const RewriteHost& host)
      : draft_(draft), request_(request), skipped_(skipped), host_(host) {
    // The operators that the user has not asked about are left as they are.
    for (const Shortfall found = shortfall(); const std::string& op : found.nodes | std::views::keys) {
      if (!request.repaired_operators.empty() && std::ranges::count(request.repaired_operators, op) == 0)
        left_alone_.insert(op);
    }
  }

  void run() {
    if (shortfall().is_none() || draft_.opset() < oldest_rewritten_opset) return;
    if (std::ranges::any_of(draft_.index().nodes(), [](const Node& each) { return each.callee != nullptr; }))
      try_change(
          [&] {
            inline_calls(draft_);
            return true;
          },
          [&] { repair_nodes(left_alone_, 1); });
    const Draft::State start = draft_.copy();
    std::optional<std::pair<Score, Draft::State>> best;
    for (const int opset : opsets_to_try()) {
      draft_.restore(start.copy());
      if (!fit_versions(opset)) continue;
      tries_left_ =
          std::clamp(nodes_tried / (1 + std::ssize(draft_.index().nodes())), least_tries, most_tries);
      repair_nodes(left_alone_, 1);
      // Folding constants gives a node the stored input that it needs, and drops some nodes altogether.
      if (left_alone_.empty() && !shortfall().is_none())
        try_change(
            [&] {
              simplify(draft_, skipped_, request_.run, host_.run);
              return true;
            },
            [&] { repair_nodes({}, 1); });
      if (!best || score() < best->first) best.emplace(score(), draft_.copy());
      if (shortfall().is_none() && draft_.index().nodes().size() <= nodes_before_) break;
    }
    draft_.restore(best ? std::move(best->second) : start.copy());
  }

 private:
  /// Of two results that leave as much out, the one with fewer nodes is better, if a target takes all of it.
  using Score = std::pair<std::array<size_t, 3>, size_t>;

  [[nodiscard]] Score score() const {
    const Shortfall found = shortfall();
    return {found.counts, found.is_none() ? draft_.index().nodes().size() : 0};
  }

  [[nodiscard]] Shortfall shortfall() const {
    const NodeKinds kinds(draft_.index(), draft_.inference());
    Shortfall found;
    for (const auto& table : request_.targets) {
      for (const Misfit& misfit : kinds.misfits(*table)) {
        found.counts[misfit.nodes.empty()   ? 0
                     : misfit.is_fallback() ? 2
                                            : 1] += std::max<size_t>(1, misfit.nodes.size());
        for (const Node* node : misfit.nodes) found.nodes[node->proto->op_type()].insert(node->id);
      }
    }
    return found;
  }

  /// Lists the model's own opset, and the nearest at which an operator that is not taken has another version.
  [[nodiscard]] std::vector<int> opsets_to_try() const {
    const auto own = static_cast<int>(draft_.opset());
    if (request_.opset != 0) return {own};
    std::set<int> others;
    for (const auto& table : request_.targets) {
      others.insert(static_cast<int>(std::clamp<std::int64_t>(own, table->opsets.first, table->opsets.last)));
      if (!table->ir_versions.has(draft_.model().proto().ir_version()))
        for (int each = oldest_rewritten_opset; table->ir_versions.has(least_ir_version(each)) && each < own;
             ++each)
          if (!table->ir_versions.has(least_ir_version(each + 1))) others.insert(each);
    }
    for (const Shortfall found = shortfall(); const std::string& op : found.nodes | std::views::keys) {
      if (left_alone_.contains(op)) continue;
      for (const onnx::OpSchema* each : Registry::built_in()->history("", op))
        others.insert(each->SinceVersion() > own ? each->SinceVersion() : each->SinceVersion() - 1);
    }
    const auto is_taken = [&](int opset) {
      return opset != own && opset >= oldest_rewritten_opset && opset <= newest_opset("") &&
             std::ranges::all_of(request_.targets,
                                 [&](const auto& table) { return table->opsets.has(opset); });
    };
    std::vector<int> opsets{own};
    std::ranges::copy_if(others, std::back_inserter(opsets), is_taken);
    std::ranges::stable_sort(opsets, {}, [&](int opset) { return std::abs(opset - own); });
    opsets.resize(std::min(opsets.size(), most_opsets_tried));
    return opsets;
  }

  /// Returns false if the model cannot be said at the opset.
  bool fit_versions(int opset) {
    try {
      change_opset(draft_, opset);
    } catch (const Refusal&) {
      return false;
    }
    for (const auto& table : request_.targets) {
      const std::int64_t last = table->ir_versions.last;
      if (last >= draft_.model().proto().ir_version() || last < least_ir_version(opset)) continue;
      draft_.edit([&](Model& model) { set_ir_version(model.proto(), last); });
      draft_.count(fmt::format("opset kept, with IR version {}", last));
    }
    return is_valid();
  }

  [[nodiscard]] bool is_valid() const {
    return !first_error(*analysed(draft_.copy().model, host_.progress.should_stop), "");
  }

  /// Makes a change and what follows from it, and takes both back unless the targets then take more.
  bool try_change(absl::FunctionRef<bool()> change, absl::FunctionRef<void()> follow) {
    const auto before = shortfall().counts;
    Draft::State state = draft_.copy();
    try {
      if (!change() && draft_.is_empty()) return false;
      --tries_left_;
      draft_.commit();
      follow();
      if (shortfall().counts < before && is_valid()) return true;
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): another way may serve
    }
    draft_.restore(std::move(state));
    return false;
  }

  /// Calls `edit` for each node of an operator that is not taken, and returns whether any was edited.
  bool edit_each(const std::string& op, absl::FunctionRef<bool(const Node&)> edit) {
    bool has_edited = false;
    for (Shortfall found = shortfall(); const size_t id : found.nodes[op]) {
      const auto nodes = draft_.index().nodes();
      has_edited |= draft_.try_rule(nodes[id], [&] { return edit(nodes[id]); });
    }
    return has_edited;
  }

  /// The two rules for the results of one node have one name, and are applied together.
  bool apply_rules(const std::string& op, std::string_view name) {
    const std::set<size_t> ids = shortfall().nodes[op];
    RuleSweep sweep{.vocabularies = Vocabularies::Standard,
                    .may_replace = [&](const RuleMatch& match) { return ids.contains(match.last().id); }};
    for (const auto& rule : built_in_rules(BuiltIn::Repair).rules) {
      if (rule->name == name) sweep.rules.push_back(rule.get());
    }
    return !sweep_rules(draft_, sweep).empty();
  }

  [[nodiscard]] std::set<int> dtypes_read(const std::string& op) const {
    std::set<int> dtypes;
    for (Shortfall found = shortfall(); const size_t id : found.nodes[op]) {
      const auto nodes = draft_.index().nodes();
      for (const Value* input : nodes[id].inputs) dtypes.insert(draft_.facts(input).dtype);
    }
    return dtypes;
  }

  void repair_operator(const std::string& op, const OperatorNames& ignored, int depth) {
    const auto attempt = [&](std::string_view name, absl::FunctionRef<bool()> change) {
      if (tries_left_ > 0 && !skipped_.contains(name) && shortfall().nodes.contains(op))
        try_change(change, [&] { repair_nodes(ignored, depth + 1); });
    };
    std::set<std::string_view> names;
    for (const auto& rule : built_in_rules(BuiltIn::Repair).rules) {
      if (std::ranges::count(rule->last_operators, op) > 0 && names.insert(rule->name).second)
        attempt(rule->name, [&] { return apply_rules(op, rule->name); });
    }
    attempt(by_definition,
            [&] { return edit_each(op, [&](const Node& node) { return spell_out(draft_, node); }); });
    attempt(by_older_form, [&] {
      return edit_each(op, [&](const Node& node) {
        return is_standard(node) &&
               substitute_older(draft_, node,
                                std::max(oldest_rewritten_opset, node.schema->SinceVersion() - 1)) &&
               draft_.count("nodes adapted");
      });
    });
    for (const int from : dtypes_read(op)) {
      for (const int to : other_dtypes(from))
        attempt(by_other_dtype, [&] { return change_dtype({op}, from, to); });
    }
  }

  bool change_dtype(const OperatorNames& operators, int from, int to) {
    bool has_edited = false;
    for (const std::string& op : operators)
      has_edited |= edit_each(op, [&](const Node& node) { return compute_in(draft_, node, from, to); });
    if (draft_.commit()) shorten_casts(draft_);
    return has_edited;
  }

  /// Repairs the operators that are not taken, but for those in `ignored`.
  void repair_nodes(const OperatorNames& ignored, int depth) {
    if (depth > deepest_repair) return;
    OperatorNames all = ignored;
    OperatorNames wanted;
    for (const Shortfall found = shortfall(); const std::string& op : found.nodes | std::views::keys) {
      if (all.insert(op).second) wanted.insert(op);
    }
    // Neighbours gain most from int32 together, since the casts between them then go.
    if (wanted.size() > 1 && tries_left_ > 0 && !skipped_.contains(by_other_dtype))
      try_change([&] { return change_dtype(wanted, TensorProto::INT64, TensorProto::INT32); }, [] {});
    for (const std::string& op : wanted) {
      // What a repair makes may be of its own operator, as with a Conv of one axis more.
      OperatorNames others = all;
      others.erase(op);
      repair_operator(op, others, depth);
    }
  }

  Draft& draft_;
  const RewriteRequest& request_;
  const StepNames& skipped_;
  const RewriteHost& host_;
  const size_t nodes_before_ = draft_.index().nodes().size();
  OperatorNames left_alone_;
  std::int64_t tries_left_ = least_tries;
};

}  // namespace

void repair(Draft& draft, const RewriteRequest& request, const StepNames& skipped, const RewriteHost& host) {
  Repairer(draft, request, skipped, host).run();
}

std::vector<std::string> repair_names() {
  std::vector<std::string> names{std::string(by_definition), std::string(by_older_form),
                                 std::string(by_other_dtype)};
  for (const auto& rule : built_in_rules(BuiltIn::Repair).rules) {
    if (std::ranges::count(names, rule->name) == 0) names.emplace_back(rule->name);
  }
  return names;
}

void require_sizes(const Snapshot& model, const RewriteRequest& request) {
  for (const auto& table : request.targets) {
    if (!table->needs_fixed_sizes) continue;
    for (const Misfit& misfit : NodeKinds(model.index(), model.inference()).misfits(*table)) {
      if (misfit.needs_sizes && misfit.nodes.empty())
        throw Error(Remedy::FixSizes, "{}; fix its sizes in the same rewrite", misfit.message);
    }
  }
}

std::vector<std::string> list_unrepaired(const Snapshot& result, const RewriteRequest& request) {
  std::vector<std::string> found;
  for (const auto& table : request.targets) {
    for (const Misfit& misfit : NodeKinds(result.index(), result.inference()).misfits(*table))
      found.push_back(fmt::format("{}{}{}", misfit.nodes.empty() ? "" : misfit.nodes.front()->label() + ": ",
                                  misfit.summary(),
                                  misfit.needs_sizes ? "; fixed sizes would mend that" : ""));
  }
  return found;
}

}  // namespace onnx_lsp
