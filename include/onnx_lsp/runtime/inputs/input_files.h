#pragma once

// Reads the files of one set of inputs, and tells which input each array is for. Each function throws
// `Error`, saying what the model takes, if it cannot.

#include "onnx_lsp/runtime/inputs/arrays.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// An array as its file has it, with the input that it is for.
struct GivenArray {
  const Value* input = nullptr;
  TensorProto tensor;
  fs::path file;
};

/// Finds an input of the main graph.
const Value& input_named(const Snapshot& snapshot, std::string_view name);
/// Gives the type of the tensor that an input is fed.
const Facts& fed_facts(const Snapshot& snapshot, const Value& input);

/// Reads one array, a `.npz` file, or a folder such as `test_data_set_0`.
std::vector<GivenArray> read_input_files(const Snapshot& snapshot, const fs::path& path, Notes& notes);

/// Tells which inputs the arrays of a `.npz` file are for, when it is asked about each in turn.
class ArchiveInputs {
 public:
  explicit ArchiveInputs(const Snapshot& snapshot);

  /// Gives the input of an array's name, or for NumPy's `arr_0` that of its position, or null.
  const Value* next(std::string_view name);
  /// Notes the arrays that were for no input, or throws if none was for any.
  void finish(const fs::path& file, Notes& notes) const;

 private:
  const Snapshot& snapshot_;
  const std::vector<const Value*> required_;
  size_t position_ = 0;
  std::vector<std::string> skipped_;
};

}  // namespace onnx_lsp
