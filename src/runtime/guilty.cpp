#include "onnx_lsp/runtime/guilty.h"

#include <numeric>
#include <queue>

namespace onnx_lsp {

std::vector<bool> find_guilty(const std::vector<std::uint64_t>& worths, const PassesWithout& passes,
                              int most_attempts) {
  /// Some neighbouring changes that cannot all be made.
  struct Suspects {
    std::uint64_t worth;
    std::ptrdiff_t begin;
    std::ptrdiff_t end;

    bool operator<(const Suspects& other) const {
      return std::tie(worth, other.begin) < std::tie(other.worth, begin);
    }
  };
  std::vector<bool> is_left_out(worths.size(), true);
  std::priority_queue<Suspects> pending;
  const auto suspect = [&](std::ptrdiff_t begin, std::ptrdiff_t end) {
    if (end - begin > 1)
      pending.push(
          {std::accumulate(worths.begin() + begin, worths.begin() + end, std::uint64_t{0}), begin, end});
  };
  const auto clear = [&](std::ptrdiff_t begin, std::ptrdiff_t end) {
    std::vector<bool> fewer = is_left_out;
    std::fill(fewer.begin() + begin, fewer.begin() + end, false);
    const bool is_cleared = most_attempts-- > 0 && passes(fewer);
    if (is_cleared) is_left_out = std::move(fewer);
    return is_cleared;
  };
  for (suspect(0, std::ssize(worths)); !pending.empty() && most_attempts > 0;) {
    const auto [worth, begin, end] = pending.top();
    pending.pop();
    const std::ptrdiff_t middle = std::midpoint(begin, end);
    // If the first half can be made, the second is known to bring the fault, and need not be tried whole.
    const bool is_first_cleared = clear(begin, middle);
    if (!is_first_cleared) suspect(begin, middle);
    if (is_first_cleared || !clear(middle, end)) suspect(middle, end);
  }
  return is_left_out;
}

}  // namespace onnx_lsp
