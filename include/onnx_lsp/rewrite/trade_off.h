#pragma once

// Describes what a search for the nodes to keep in float has found: the price of each choice, and its own.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace onnx_lsp {

/// One result that was measured.
struct TradeOffPoint {
  /// How many of the nodes that could be converted stay in float.
  size_t float_nodes = 0;
  /// The relative error of the worst output.
  double error = 0;
  /// Its time as a share of the original's, if both were timed.
  std::optional<double> time;
  /// Whether this is the result that was written.
  bool is_chosen = false;
};

/// A node that could have been converted, and stays in float.
struct FloatNode {
  /// The node's name, or else that of its first result.
  std::string name;
  std::string op;
  /// Says why, in a few words.
  std::string reason;
};

struct TradeOff {
  /// The error that the result may have.
  double budget = 0;
  /// The results that were measured, from the fewest nodes in float to the most.
  std::vector<TradeOffPoint> points;
  std::vector<FloatNode> kept;
  /// The least time of a run in a default session on one thread, if the models were timed.
  std::optional<double> seconds_before;
  std::optional<double> seconds_after;
  std::uint64_t weight_bytes_before = 0;
  std::uint64_t weight_bytes_after = 0;
};

}  // namespace onnx_lsp
