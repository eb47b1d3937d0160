#pragma once

// Compares the outputs of two plain runs.

#include "onnx_lsp/runtime/plain_run.h"

namespace onnx_lsp {

/// How often the largest element along one axis is where it is expected.
struct TopClasses {
  std::int64_t count = 0;
  std::int64_t agreed = 0;
};

/// How far one output is from what is expected of it.
struct OutputGap {
  std::string name;
  /// Whether anything was compared. An expected NaN is not, since runtimes differ in what they make of one.
  bool is_compared = false;
  /// Says how the two differ in dtype, shape, length or finiteness, or is empty.
  std::string mismatch;
  /// The largest difference between two elements.
  double largest = 0;
  /// The relative error of the floats. docs/rewriting.md defines it.
  double relative_error = 0;
  /// The share of the integers, booleans and strings that are not equal.
  double unequal_share = 0;
  /// Whether a float is outside the request's tolerance for one element.
  bool has_outlier = false;
  /// Whether any integers, booleans or strings were compared.
  bool has_exact = false;
  /// The cosine similarity of the floats, if there are any. Of several tensors, it is the least.
  std::optional<double> cosine;
  /// The fields below are set only for an output that is one tensor of floats. `Agreement` decides which axis
  /// has classes, if any does.
  std::vector<std::int64_t> shape;
  TopClasses along_last;
  /// This is counted only for a tensor of four axes or more.
  TopClasses along_channels;

  /// Says how the output differs, as in `has a relative error of 0.3`.
  [[nodiscard]] std::string text() const;
};

/// Compares two files of outputs, and gives a gap for each output that is expected.
std::vector<OutputGap> compare_outputs(const fs::path& found, const fs::path& expected,
                                       const RunRequest& request);

/// Names the outputs that depend on random numbers, so that no two runs need agree on them.
absl::flat_hash_set<std::string> random_outputs(const Snapshot& snapshot);

}  // namespace onnx_lsp
