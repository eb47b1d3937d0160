#include "onnx_lsp/rewrite/budget.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <ranges>

namespace onnx_lsp {
namespace {

/// A change that breaks the model gains this much, which keeps sums of gains finite.
constexpr double gain_of_a_breakage = 1e12;
/// A restoration is a bargain if its share of the error that is left is this many times its cost.
constexpr double bargain_ratio = 3;

}  // namespace

std::vector<double> measure_gains(size_t count, const ErrorWithOnly& error_with_only, int attempts) {
  std::vector<double> gains(count);
  // A group is its gain, its first change and the end of its changes.
  std::priority_queue<std::tuple<double, size_t, size_t>> groups;
  const auto measure = [&](size_t begin, size_t end) {
    const double gain = std::fmin(std::pow(error_with_only(begin, end), 2), gain_of_a_breakage);
    for (size_t at = begin; at < end; ++at) gains[at] = gain / static_cast<double>(end - begin);
    if (end - begin > 1) groups.emplace(gain, begin, end);
    --attempts;
  };
  const size_t parts = std::cmp_less_equal(count, attempts) ? count : std::max(1, attempts / 3);
  for (size_t part = 0; part < parts; ++part) measure(count * part / parts, count * (part + 1) / parts);
  while (!groups.empty() && attempts > 1) {
    const auto [gain, begin, end] = groups.top();
    groups.pop();
    measure(begin, std::midpoint(begin, end));
    measure(std::midpoint(begin, end), end);
  }
  return gains;
}

BudgetSearch::BudgetSearch(std::vector<Restoration> restorations)
    : restorations_(std::move(restorations)), order_(restorations_.size()) {
  constexpr double least_cost = 1e-4;
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, std::greater(), [&](size_t at) {
    return restorations_[at].gain / (restorations_[at].cost + least_cost);
  });
}

std::vector<bool> BudgetSearch::first(size_t count) const {
  std::vector<bool> is_restored(order_.size());
  for (size_t at = 0; at < count; ++at) is_restored[order_[at]] = true;
  return is_restored;
}

double BudgetSearch::gain_after(size_t count) const {
  double gain = 0;
  for (size_t at = count; at < order_.size(); ++at) gain += restorations_[order_[at]].gain;
  return gain;
}

size_t BudgetSearch::count_bargains() const {
  const auto is_bargain = [&](size_t at) {
    return restorations_[order_[at]].gain > bargain_ratio * restorations_[order_[at]].cost * gain_after(at);
  };
  size_t count = 0;
  while (count + 1 < order_.size() && is_bargain(count)) ++count;
  return count;
}

void BudgetSearch::reach(const ErrorAims& aims, const ErrorWithout& error_without) {
  /// Finds the fewest that reach an aim, given that `few` do not and `enough` do.
  const auto fewest = [&](size_t few, size_t enough, double aim) {
    while (enough - few > 1) {
      const size_t middle = std::midpoint(few, enough);
      (error_without(first(middle)) <= aim ? enough : few) = middle;
    }
    return enough;
  };
  size_t bargains = aims.wanted < aims.needed ? count_bargains() : 0;
  while (bargains > 0 && !aims.is_affordable(first(bargains))) bargains = bargains * 2 / 3;
  const double error = error_without(first(bargains));
  count_ = error <= aims.wanted   ? fewest(0, bargains, aims.wanted)
           : error <= aims.needed ? bargains
                                  : fewest(bargains, order_.size(), aims.needed);
}

bool BudgetSearch::go_further() {
  if (count_ == order_.size()) return false;
  const double left = gain_after(count_);
  // Where no gain is known, half of the rest are taken.
  const size_t most = count_ + ((order_.size() - count_ + 1) / 2);
  for (++count_; count_ < most && gain_after(count_) >= left / 2;) ++count_;
  return true;
}

}  // namespace onnx_lsp
