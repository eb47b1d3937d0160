#pragma once

// Finds which of many lossy changes to take back, so that the error that is left fits a budget.

#include <functional>
#include <span>
#include <vector>

namespace onnx_lsp {

/// Gives the error with only the changes from `begin` up to `end` made. It is infinite if they break the
/// model.
using ErrorWithOnly = std::function<double(size_t begin, size_t end)>;

/// Finds what taking back each of `count` changes would gain, which is the square of the error that it brings
/// alone, since independent errors add as squares. That can be measured, where the difference that one change
/// makes among many is lost in their noise. If there are more changes than attempts, neighbours are measured
/// together and share their gain, and the groups that gain most are divided further.
std::vector<double> measure_gains(size_t count, const ErrorWithOnly& error_with_only, int attempts);

/// A change that can be taken back. Its cost is a share of all the work or all the bytes that are saved.
struct Restoration {
  double gain = 0;
  double cost = 0;
};

/// The errors that a search goes for.
struct ErrorAims {
  /// The error that must be reached, whatever it costs.
  double needed = 0;
  /// A lower one, which is worth only the restorations that gain far more than they cost.
  double wanted = 0;
  /// Says whether taking back the changes with a true flag really costs little. It serves only the lower aim.
  std::function<bool(const std::vector<bool>& is_restored)> is_affordable;
};

/// Takes changes back in the order of what they gain for their cost.
class BudgetSearch {
 public:
  /// Gives the error with the changes that have a true flag taken back.
  using ErrorWithout = std::function<double(const std::vector<bool>& is_restored)>;

  explicit BudgetSearch(std::vector<Restoration> restorations);

  /// Takes back as few as reach the aims, given that none does not. Taking all back is assumed to.
  void reach(const ErrorAims& aims, const ErrorWithout& error_without);
  /// Takes back some more, for a result that has done worse on other inputs. Returns false if none is left.
  bool go_further();
  [[nodiscard]] std::vector<bool> restored() const { return first(count_); }

 private:
  [[nodiscard]] std::vector<bool> first(size_t count) const;
  [[nodiscard]] double gain_after(size_t count) const;
  [[nodiscard]] size_t count_bargains() const;

  std::vector<Restoration> restorations_;
  std::vector<size_t> order_;
  size_t count_ = 0;
};

}  // namespace onnx_lsp
