#pragma once

// Declares the passes of a rewrite. The rules of simplifying are listed in simplify/simplify.cpp.

#include "onnx_lsp/editing/nodes.h"
#include "onnx_lsp/rewrite/rewrite.h"

namespace onnx_lsp {

/// The oldest opset whose nodes are rewritten. Before it, broadcasting had other rules.
constexpr int oldest_rewritten_opset = 7;
/// From this opset on, Cast and Constant take bfloat16.
constexpr int first_opset_with_bfloat16 = 13;

/// Inlines the functions that can be, and counts their calls.
void inline_calls(Draft& draft);

/// Puts its branch in the place of each If whose condition is known, and commits that.
void resolve_known_ifs(Draft& draft);

// Each pass commits its edits, and throws `Refusal` if it cannot keep what the model computes.

void replace_weights(Draft& draft, const std::vector<GivenValue>& weights);
/// Turns inputs into constants.
void set_inputs(Draft& draft, const std::vector<GivenValue>& settings);

/// Finds an input of the main graph. Throws `Error` if there is none.
const Value& input_named(const Index& index, const std::string& name);

/// What became of the sizes of the inputs that were numbers.
struct Resizing {
  /// The number that each new symbol of the result has replaced.
  Bindings freed;
  /// Where a number has become another, this is the model with that size free, which takes the inputs of
  /// both.
  std::optional<Model> with_free_sizes;
};
/// Fixes, renames and frees the sizes of the inputs.
Resizing resize_inputs(Draft& draft, const Bindings& dims, const std::vector<NewShape>& shapes);
void change_opset(Draft& draft, int opset);
void write_shapes(Draft& draft);

/// One axis of an input of the main graph.
struct InputAxis {
  std::string input;
  int axis = 0;
};
/// Records the edits with which some axes of one size can be of any size, and each row is computed as it was.
void free_batch(Draft& draft, const std::vector<InputAxis>& axes, std::int64_t size);
/// Mends the nodes that have baked in a size which is no batch, such as the side of an image, and commits
/// that. The inputs already have the symbols, and `traced` has the number that each has replaced. `wanted`
/// has the number that a symbol is to become, for those that are not to stay free.
void free_sides(Draft& draft, const Bindings& traced, const Bindings& wanted);
/// Mends what a runtime would refuse to load once more sizes are known, and commits that.
void settle_known_sizes(Draft& draft);
/// Corrects each declared size that is another number than the inferred one.
void correct_declarations(Draft& draft);

/// Makes constants of the inputs that have a default.
void freeze_defaults(Draft& draft);

/// Drops the nodes that do nothing among those that `is_wanted` accepts, and commits that.
void drop_no_ops(Draft& draft, absl::FunctionRef<bool(const Node&)> is_wanted);
/// Takes `ceil_mode` from a pool for which ONNX Runtime would infer another size than it computes. Returns
/// true if it has recorded an edit.
bool settle_pool(Draft& draft, const Node& node);

/// Finds the constants and nodes of a scope that repeat earlier ones. It must be shown the nodes in order.
class Duplicates {
 public:
  Duplicates(Draft& draft, const Scope& scope);
  bool drop(const Node& node);

 private:
  bool drop_constant(const Value& value);

  Draft& draft_;
  absl::flat_hash_map<std::string, const Value*> constants_;
  absl::flat_hash_map<std::string, const Node*> nodes_;
};

/// Records edits that compute a scope's sizes from their formulas, if that takes fewer nodes.
void rebuild_shape_arithmetic(Draft& draft, const Scope& scope);
/// Runs the nodes that compute from constants alone, and records their results as constants. `refused` has
/// the results of the nodes that the runtime would not run, and gains any more.
void fold_constants(Draft& draft, const RunRequest& settings, const RunModel& run,
                    absl::flat_hash_set<std::string>& refused);

}  // namespace onnx_lsp
