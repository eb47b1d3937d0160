#include "onnx_lsp/runtime/timing.h"

#include <algorithm>

namespace onnx_lsp {
namespace {

/// The runtime gives times in whole microseconds, so a difference of one is no noise.
constexpr double resolution = 1e-6;
constexpr double most_noise = 0.25;

/// Gives the number that a share of a sorted list lies below, between two neighbours if need be.
double quantile(const std::vector<double>& sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  const double above = sorted[std::min(below + 1, sorted.size() - 1)];
  return sorted[below] + ((above - sorted[below]) * (place - static_cast<double>(below)));
}

}  // namespace

Profile median_profile(std::vector<double> run_seconds, std::vector<KernelTimes> kernels, size_t node_count) {
  Profile profile{.runs = static_cast<int>(run_seconds.size()),
                  .node_seconds = std::vector<double>(node_count)};
  if (run_seconds.empty()) return profile;
  std::ranges::sort(run_seconds);
  profile.seconds = quantile(run_seconds, 0.5);
  double medians = 0;
  double ranges = 0;
  for (auto& [node, op, seconds] : kernels) {
    seconds.resize(run_seconds.size());
    std::ranges::sort(seconds);
    const double median = quantile(seconds, 0.5);
    if (node != no_id) profile.node_seconds[node] += median;
    if (op.empty()) continue;
    profile.operator_seconds[op] += median;
    medians += median;
    ranges += std::max(0.0, quantile(seconds, 0.75) - quantile(seconds, 0.25) - resolution);
  }
  profile.noise = medians > 0 ? ranges / medians : 0;
  return profile;
}

bool is_noisy(const Profile& profile) { return profile.noise > most_noise; }

}  // namespace onnx_lsp
