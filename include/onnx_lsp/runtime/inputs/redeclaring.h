#pragma once

// Declares the inputs of a model anew, where its own declarations do not lead to sizes at which it runs. Each
// result has the ids of the model that it is made from.

#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Gives each of some inputs, which declare no rank, the commonest rank at which inference finds the fewest
/// errors.
std::unique_ptr<const Snapshot> with_guessed_ranks(const Snapshot& snapshot,
                                                   const std::vector<const Value*>& inputs);

/// Whether the name of an input's axis is a formula of other axes.
bool has_formula_axis(const Snapshot& snapshot);
/// Makes each such axis a size of its own. A runtime takes the name for a label, and exporters write
/// `past + 1` for a mask that is as long as the cache and any number of tokens.
std::unique_ptr<const Snapshot> with_free_axes(const Snapshot& snapshot);
/// Whether inference finds no error at these sizes, and a decoder's mask has its usual length.
bool is_sound_at(const Snapshot& snapshot, const Bindings& sizes);

}  // namespace onnx_lsp
