#pragma once

// Reads the user's samples, which are many sets of inputs, one at a time. docs/running.md has their forms.
// To run a model on one, set `RunRequest::sample` in a copy of the request, and call `find_feeds`.

#include "onnx_lsp/runtime/inputs/input_files.h"
#include "onnx_lsp/runtime/run.h"

namespace onnx_lsp {

/// Gives a short and printable name for each sample, such as `03.npz` or `row 3 of x.npy`. The list is empty
/// if the request names no samples. Throws `Error` if its path has none. A model with a fixed batch takes
/// several rows or files as one sample, so the list depends on the model.
std::vector<std::string> sample_names(const Snapshot& model, const RunRequest& request);

/// Has a request and its later copies share what they learn of the files of its samples. That keeps the time
/// to read them all linear. The files may stay open while any of the copies lives.
void share_sample_files(RunRequest& request);

struct Sample {
  /// Names the sample with its path, for a message, as in `row 3 of 'data/x.npy'`.
  std::string place;
  /// The arrays have their inputs' batch axes, and are otherwise as their files have them.
  std::vector<GivenArray> arrays;
};

/// Reads the sample that a request names. Throws `Error`, naming the file, if it cannot be read, or holds a
/// NaN or an infinity that is not a mask's.
Sample read_sample(const Snapshot& model, const RunRequest& request, Notes& notes);

}  // namespace onnx_lsp
