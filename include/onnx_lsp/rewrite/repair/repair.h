#pragma once

// Makes a model fit the request's targets, as far as changes that keep what it computes can.

#include "onnx_lsp/rewrite/passes.h"

namespace onnx_lsp {

/// Tries other opsets, and for each operator that a target does not take, other ways to say its nodes. A
/// change is kept only if the targets then take more.
void repair(Draft& draft, const RewriteRequest& request, const StepNames& skipped, const RewriteHost& host);

/// Lists the names of the ways to repair a node, any of which may be skipped.
std::vector<std::string> repair_names();

/// Throws `Error` if a target needs fixed sizes, and the model's inputs do not have them.
void require_sizes(const Snapshot& model, const RewriteRequest& request);
/// Says what the targets do not take of a result.
std::vector<std::string> list_unrepaired(const Snapshot& result, const RewriteRequest& request);

/// Has a node compute in `to` what it has in `from`, between casts, if no result can change by that.
bool compute_in(Draft& draft, const Node& node, int from, int to);
/// Lists the dtypes in which a node may be able to compute what it has in one, the likeliest first.
std::vector<int> other_dtypes(int dtype);
/// Drops the casts that only undo one another, and commits that.
void shorten_casts(Draft& draft);

}  // namespace onnx_lsp
