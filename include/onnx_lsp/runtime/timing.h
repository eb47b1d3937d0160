#pragma once

// Reduces the times of several runs to a profile, and judges whether that can be trusted.

#include "onnx_lsp/runtime/run.h"

namespace onnx_lsp {

/// Fewer runs than this cannot show how much their times vary.
constexpr int least_telling_runs = 5;

/// What one of the runtime's kernels took in each run, in seconds.
struct KernelTimes {
  /// The node that the kernel stands for. One that the runtime made may have none.
  int node = no_id;
  /// The kernel's operator. It is empty for a node with subgraphs, whose time is that of the kernels in them.
  std::string op;
  /// The list may end before the last run, and the kernel then took no time in the rest.
  std::vector<double> seconds;
};

/// Takes the median of each kernel and of the whole runs, so that an interruption of a few runs changes
/// nothing.
Profile median_profile(std::vector<double> run_seconds, std::vector<KernelTimes> kernels, size_t node_count);

/// Whether the nodes' times varied so much from run to run that their order means little.
bool is_noisy(const Profile& profile);

}  // namespace onnx_lsp
