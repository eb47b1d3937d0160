// Applies the steps of simplifying, until none of them finds anything to do.

#include "onnx_lsp/rewrite/simplify.h"

#include "onnx_lsp/rewrite/declared_sizes.h"
#include "onnx_lsp/rewrite/misjudged.h"
#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {
namespace {

/// A chain of simplifications that each need the one before is followed no further than this.
constexpr int most_rounds = 100;

/// The steps that are no rule for one node come first in the table.
enum : std::uint8_t { DropDuplicates, RebuildShapes, FoldConstants, FirstRule };

struct Step {
  std::string_view name;
  bool (*rule)(Draft&, const Node&) = nullptr;
};
constexpr auto steps = std::to_array<Step>({
    {"dropping duplicates"},
    {"writing shape arithmetic anew"},
    {"folding constants"},
    {"folding known sizes", fold_known_contents},
    {"dropping nodes that do nothing", drop_no_op},
    {"resolving If nodes", resolve_if},
    {"merging Transpose and Reshape nodes", merge_moves},
    {"making the targets of Reshape and Expand constant", settle_target},
    {"folding BatchNormalization", fold_batch_normalization},
    {"dividing in the place of a reciprocal", fuse_reciprocal},
    {"merging Slice nodes", fuse_slices},
    {"dropping initial states of zeros", drop_zero_states},
    {"rewriting what the runtime misjudges", settle_misjudged},
});

/// A function's facts and attributes differ from call to call, so its nodes are left alone.
bool is_simplified(const Scope& scope) { return scope.root().function == nullptr; }

void apply_rules(Draft& draft, const Scope& scope, const std::vector<bool>& is_left_out) {
  Duplicates duplicates(draft, scope);
  const auto edits = [&](const Node& node) {
    if (!is_left_out[DropDuplicates] && duplicates.drop(node)) return true;
    return std::ranges::any_of(std::views::iota(size_t{FirstRule}, steps.size()),
                               [&](size_t at) { return !is_left_out[at] && steps[at].rule(draft, node); });
  };
  for (const Node* node : scope.nodes) {
    const bool is_open =
        is_understood(*node) && !draft.is_edited(*node) && std::ranges::any_of(node->outputs, is_used);
    if (is_open && edits(*node)) continue;
    for (const Scope* body : node->bodies) apply_rules(draft, *body, is_left_out);
  }
}

}  // namespace

size_t simplifying_step_count() { return steps.size(); }
std::string_view simplifying_step_name(size_t step) { return steps[step].name; }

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
    draft.notes.emplace_back("the nodes inside functions are simplified only with --inline-functions");
}

}  // namespace onnx_lsp
