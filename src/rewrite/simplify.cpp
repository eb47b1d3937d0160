// Applies the steps of simplifying, until none of them finds anything to do.

#include "onnx_lsp/rewrite/simplify.h"

#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {
namespace {

/// A chain of simplifications that each need the one before is followed no further than this.
constexpr int most_rounds = 100;

constexpr std::array rules{
    fold_known_contents,      drop_no_op,      resolve_if,  merge_moves,      settle_target,
    fold_batch_normalization, fuse_reciprocal, fuse_slices, drop_zero_states, settle_pool};

/// A function's facts and attributes differ from call to call, so its nodes are left alone.
bool is_simplified(const Scope& scope) { return scope.root().function == nullptr; }

void apply_rules(Draft& draft, const Scope& scope) {
  Duplicates duplicates(draft, scope);
  for (const Node* node : scope.nodes) {
    const bool is_open =
        is_understood(*node) && !draft.is_edited(*node) && std::ranges::any_of(node->outputs, is_used);
    if (is_open && (duplicates.drop(*node) ||
                    std::ranges::any_of(rules, [&](const auto& rule) { return rule(draft, *node); })))
      continue;
    for (const Scope* body : node->bodies) apply_rules(draft, *body);
  }
}

}  // namespace

void simplify(Draft& draft, const RunRequest& settings, const RunModel& run) {
  absl::flat_hash_set<std::string> refused;
  draft.commit(true);
  for (int round = 0; round < most_rounds; ++round) {
    apply_rules(draft, draft.index().main());
    if (draft.commit(true)) continue;
    for (const Scope& scope : draft.index().scopes()) {
      if (is_simplified(scope)) rebuild_shape_arithmetic(draft, scope);
    }
    if (draft.commit(true)) continue;
    fold_constants(draft, settings, run, refused);
    if (!draft.commit(true)) break;
  }
  if (!draft.model().proto().functions().empty())
    draft.notes.emplace_back("the nodes inside functions are simplified only with --inline-functions");
}

}  // namespace onnx_lsp
