#pragma once

// Crops the inputs and the weights of a small model. All axes of one size are cropped alike, so that those
// which must match still do.

#include "onnx_lsp/rewrite/reducing/reduce.h"

namespace onnx_lsp {

/// An element of an output at which a fault shows.
struct Spot {
  Integers shape;
  Integers place;
};
/// Finds the first element of some outputs that is not finite. The lists are empty if there is none.
Spot find_spot(const Tensors& outputs);

/// Gives a model the least sizes that its nodes allow, for each name of a size in an input without a default.
Model at_least_sizes(const Snapshot& model);

/// `shows` tests a smaller model, and `may_go_on` says whether another test is wanted.
void shrink(const Snapshot& model, const Spot& spot, const std::function<bool(Model)>& shows,
            const std::function<bool()>& may_go_on);

}  // namespace onnx_lsp
