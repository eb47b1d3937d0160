// Applies the steps of simplifying, until none of them finds anything to do.

#include "onnx_lsp/rewrite/simplify/simplify.h"

#include "onnx_lsp/rewrite/passes.h"
#include "onnx_lsp/rewrite/sizes/declared_sizes.h"

namespace onnx_lsp {

/// A step of simplifying. Its name is shown if verification finds that it must be left out.
struct SimplifyingStep {
  std::string_view name;
  /// Looks at one node, and returns true if it has recorded an edit, after which every value that is still
  /// there means what it did.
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

/// The rules are tried on each node in this order. The first three steps look at a whole scope instead.
constexpr auto simplifying_steps = std::to_array<SimplifyingStep>({
    {"dropping duplicates"},
    {"writing shape arithmetic anew"},
    {"folding constants"},
    {"folding known sizes", RULE(fold_known_contents)},
    {"dropping nodes that do nothing", RULE(drop_no_op)},
    {"resolving If nodes", RULE(resolve_if)},
    {"merging Transpose and Reshape nodes", RULE(merge_moves)},
    {"making the targets of Reshape and Expand constant", RULE(settle_target)},
    {"folding BatchNormalization", RULE(fold_batch_normalization)},
    {"dividing in the place of a reciprocal", RULE(fuse_reciprocal)},
    {"merging Slice nodes", RULE(fuse_slices)},
    {"dropping initial states of zeros", RULE(drop_zero_states)},
    {"rewriting what the runtime misjudges", RULE(settle_misjudged)},
});
#undef RULE

namespace {

enum : std::uint8_t { DropDuplicates, RebuildShapes, FoldConstants, FirstRule };

/// A chain of simplifications that each need the one before is followed no further than this.
constexpr int most_rounds = 100;

/// A function's facts and attributes differ from call to call, so its nodes are left alone.
bool is_simplified(const Scope& scope) { return scope.root().function == nullptr; }

void apply_rules(Draft& draft, const Scope& scope, const std::vector<bool>& is_left_out) {
  Duplicates duplicates(draft, scope);
  for (const Node* node : scope.nodes) {
    const auto edits = [&](size_t step) {
      return !is_left_out[step] && draft.try_rule(*node, [&] {
        return step == DropDuplicates ? duplicates.drop(*node) : simplifying_steps[step].rule(draft, *node);
      });
    };
    if (edits(DropDuplicates) ||
        std::ranges::any_of(std::views::iota(size_t{FirstRule}, simplifying_steps.size()), edits))
      continue;
    for (const Scope* body : node->bodies) apply_rules(draft, *body, is_left_out);
  }
}

}  // namespace

size_t simplifying_step_count() { return simplifying_steps.size(); }
std::string_view simplifying_step_name(size_t step) { return simplifying_steps[step].name; }

void simplify(Draft& draft, const std::vector<bool>& is_left_out, const RunRequest& settings,
              const RunModel& run) {
  absl::flat_hash_set<std::string> refused;
  draft.commit(true);
  for (int round = 0; round < most_rounds; ++round) {
    apply_rules(draft, draft.index().main(), is_left_out);
    if (draft.commit(true)) continue;
    for (const Scope& scope : draft.index().scopes()) {
      if (is_simplified(scope) && !is_left_out[RebuildShapes]) rebuild_shape_arithmetic(draft, scope);
    }
    if (draft.commit(true)) continue;
    if (!is_left_out[FoldConstants]) fold_constants(draft, settings, run, refused);
    if (!draft.commit(true)) break;
  }
  tell_sizes_apart(draft);
  if (!draft.model().proto().functions().empty())
    draft.note("the nodes inside functions are simplified only once the functions are inlined");
}

}  // namespace onnx_lsp
