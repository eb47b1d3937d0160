// Applies the steps of simplifying and fusing, until none of them finds anything to do.

#include "onnx_lsp/rewrite/simplify/simplify.h"

#include <absl/cleanup/cleanup.h>

#include "onnx_lsp/editing/replacing.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/repeated.h"
#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/simplify/affine.h"
#include "onnx_lsp/rewrite/sizes/declared_sizes.h"
#include "onnx_lsp/rules/builtin.h"

namespace onnx_lsp {

/// A step of simplifying that is no identity, and so is not in src/rules/builtin/simplify.onnxrules.
struct SimplifyingStep {
  std::string_view name;
  /// Looks at one node, and returns true if it has recorded an edit, after which every value that is still
  /// there means what it did. It is null for a step that needs more than a node.
  bool (*rule)(Draft&, const Node&) = nullptr;
};

// Declares a rule where it is listed, so that it needs no header.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define RULE(function)                         \
  [](Draft& draft, const Node& node) {         \
    extern bool function(Draft&, const Node&); \
    return function(draft, node);              \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// A node gets the first rule that edits it, with the identities after the first of these.
constexpr auto simplifying_steps = std::to_array<SimplifyingStep>({
    {"known_sizes", RULE(fold_known_contents)},
    {"known_branch", RULE(resolve_if)},
    {"merge_moves", RULE(merge_moves)},
    {"constant_shape", RULE(settle_target)},
    {"merge_slices", RULE(fuse_slices)},
    {"zero_state", RULE(drop_zero_states)},
    {"misjudged", RULE(settle_misjudged)},
    {"duplicates"},
    {"shape_arithmetic"},
    {"constants"},
    {"affine"},
    {"initializers"},
});
#undef RULE

namespace {

/// A chain of simplifications that each need the one before is followed no further than this.
constexpr int most_rounds = 100;

/// A function's facts and attributes differ from call to call, so its nodes are left alone.
bool is_simplified(const Scope& scope) { return scope.root().function == nullptr; }

bool is_movable_constant(const NodeProto& node, const GraphProto& graph) {
  return node.op_type() == "Constant" && node.domain().empty() && node.attribute_size() == 1 &&
         node.attribute(0).has_t() && std::ranges::none_of(graph.output(), [&](const auto& each) {
           return each.name() == node.output(0);
         });
}

int move_constants(GraphProto& graph) {
  int count = 0;
  for (NodeProto& node : *graph.mutable_node()) {
    for_each_graph(node, [&](GraphProto& body) { count += move_constants(body); });
    if (!is_movable_constant(node, graph)) continue;
    (*graph.add_initializer() = std::move(*node.mutable_attribute(0)->mutable_t())).set_name(node.output(0));
    ++count;
  }
  drop_if(*graph.mutable_node(), [&](const NodeProto& each) { return is_movable_constant(each, graph); });
  return count;
}

class Simplifier {
 public:
  Simplifier(Draft& draft, const StepNames& skipped, const RunRequest& settings, const RunModel& run)
      : draft_(draft), skipped_(skipped), settings_(settings), run_(run) {}

  void run() {
    absl::flat_hash_set<std::string> refused;
    draft_.commit(true);
    for (int round = 0; round < most_rounds; ++round) {
      Identities identities(draft_, [&](std::string_view name) { return !skipped_.contains(name); });
      apply_rules(draft_.index().main(), identities);
      if (draft_.commit(true)) continue;
      for (const Scope& scope : draft_.index().scopes()) {
        if (is_simplified(scope)) take("shape_arithmetic", [&] { rebuild_shape_arithmetic(draft_, scope); });
      }
      if (draft_.commit(true)) continue;
      take("constants", [&] { fold_constants(draft_, settings_, run_, refused); });
      if (draft_.commit(true)) continue;
      // This comes last, since a layer is known only once its constants are.
      take("affine", [&] { fold_affine_steps(draft_); });
      if (!draft_.commit(true)) break;
    }
    take("initializers", [&] { make_initializers(); });
    tell_sizes_apart(draft_);
  }

 private:
  void take(std::string_view name, absl::FunctionRef<void()> step) {
    if (skipped_.contains(name)) return;
    draft_.name_step(name);
    const absl::Cleanup end_step = [&] { draft_.name_step(""); };
    step();
  }

  void apply_rules(const Scope& scope, Identities& identities) {
    std::optional<Duplicates> duplicates;
    take("duplicates", [&] { duplicates.emplace(draft_, scope); });
    for (const Node* node : scope.nodes) {
      bool is_edited = false;
      const auto attempt = [&](std::string_view name, absl::FunctionRef<bool()> rule) {
        if (!is_edited) take(name, [&] { is_edited = draft_.try_rule(*node, rule); });
      };
      attempt("duplicates", [&] { return duplicates->drop(*node); });
      for (const SimplifyingStep& step : simplifying_steps) {
        if (step.rule != nullptr) attempt(step.name, [&] { return step.rule(draft_, *node); });
        if (&step == &simplifying_steps.front()) attempt("", [&] { return identities.apply(*node); });
      }
      for (const Scope* body : is_edited ? std::span<const Scope* const>() : std::span(node->bodies))
        apply_rules(*body, identities);
    }
  }

  /// Before IR version 4, an initializer would have to be listed as an input.
  void make_initializers() {
    const auto is_movable = [](const Node& node) {
      return is_simplified(*node.scope) && is_movable_constant(*node.proto, *node.scope->graph);
    };
    if (lists_weights_as_inputs(draft_.model().proto()) ||
        std::ranges::none_of(draft_.index().nodes(), is_movable))
      return;
    draft_.edit([&](Model& model) {
      draft_.count("Constant nodes made initializers", move_constants(*model.proto().mutable_graph()));
    });
  }

  Draft& draft_;
  const StepNames& skipped_;
  const RunRequest& settings_;
  const RunModel& run_;
};

}  // namespace

std::vector<std::string> step_names(bool with_fusing) {
  std::vector<std::string> names;
  names.reserve(simplifying_steps.size());
  for (const SimplifyingStep& step : simplifying_steps) names.emplace_back(step.name);
  for (const BuiltIn text : {BuiltIn::Simplify, BuiltIn::Fuse}) {
    if (text == BuiltIn::Fuse && !with_fusing) break;
    for (const auto& rule : built_in_rules(text).rules) {
      if (std::ranges::count(names, rule->name) == 0) names.emplace_back(rule->name);
    }
  }
  return names;
}

void simplify(Draft& draft, const StepNames& skipped, const RunRequest& settings, const RunModel& run) {
  Simplifier(draft, skipped, settings, run).run();
  if (!draft.model().proto().functions().empty())
    draft.note("the nodes inside functions are simplified only once the functions are inlined");
}

void drop_no_ops(Draft& draft, absl::FunctionRef<bool(const Node&)> is_wanted) {
  Identities identities(draft, [](std::string_view name) { return name == "no_op"; });
  for (const Node& node : draft.index().nodes()) {
    if (is_wanted(node)) draft.try_rule(node, [&] { return identities.apply(node); });
  }
  draft.commit();
}

}  // namespace onnx_lsp
