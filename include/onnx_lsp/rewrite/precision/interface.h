#pragma once

// Changes the dtypes of a model's inputs and outputs, and those of the tensors that go through them.

#include "onnx_lsp/editing/draft.h"
#include "onnx_lsp/runtime/plain_run.h"

namespace onnx_lsp {

/// The dtypes of some inputs and outputs, by their names.
using InterfaceDtypes = std::map<std::string, int, std::less<>>;

/// Lists the inputs and outputs of the main graph, each once. A weight that IR version 3 lists is no input.
std::vector<const Value*> interface_of(const Index& index);
/// Gives the dtype of each input and output that holds floats.
InterfaceDtypes interface_floats(const Snapshot& model);

/// Gives inputs and outputs other dtypes, with casts to and from those that they had, and commits that. Each
/// must be a tensor, and both dtypes must be among float32, float16 and bfloat16.
void cast_interface(Draft& draft, const InterfaceDtypes& dtypes);

/// Copies a file of tensors, and rounds the floats of each to the dtype that its name has, as a caller would.
/// A number that is too large becomes an infinity. The two files may be the same.
void cast_tensors(const fs::path& from, const fs::path& to, const InterfaceDtypes& dtypes);

}  // namespace onnx_lsp
