#include <bit>
#include <cmath>

#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/report/diff.h"

namespace onnx_lsp {
namespace {

/// Gives how far apart two lists are at an index, which is 1 for two strings. Returns nothing if they are
/// equal there.
std::optional<double> distance_at(const AttributeProto& a, const AttributeProto& b, int index) {
  if (a.type() == AttributeProto::STRINGS)
    return a.strings(index) != b.strings(index) ? std::optional(1.0) : std::nullopt;
  if (a.type() == AttributeProto::INTS) {
    if (a.ints(index) == b.ints(index)) return std::nullopt;
    return std::max(1.0, std::abs(static_cast<double>(a.ints(index)) - static_cast<double>(b.ints(index))));
  }
  const double x = a.floats(index);
  const double y = b.floats(index);
  if (std::bit_cast<std::uint64_t>(x) == std::bit_cast<std::uint64_t>(y) || (std::isnan(x) && std::isnan(y)))
    return std::nullopt;
  return std::isnan(x - y) ? INFINITY : std::abs(x - y);
}

}  // namespace

std::optional<std::pair<std::string, std::optional<double>>> compare_lists(const AttributeProto& before,
                                                                           const AttributeProto& after) {
  const int shared = std::min(list_length(before), list_length(after));
  int count = 0;
  int first = 0;
  int last = 0;
  double largest = 0;
  for (int index = 0; index < shared; ++index) {
    const auto distance = distance_at(before, after, index);
    if (!distance) continue;
    if (count++ == 0) first = index;
    last = index;
    largest = std::max(largest, *distance);
  }
  const bool are_equally_long = list_length(before) == list_length(after);
  if (count == 0 && are_equally_long) return std::nullopt;
  std::string text =
      are_equally_long ? "" : fmt::format("{} → {} elements; ", list_length(before), list_length(after));
  if (count == 0) return std::pair(text + fmt::format("the first {} are the same", shared), std::nullopt);
  text += fmt::format("{} of {}{} elements {} at index {}: {} → {}", count,
                      are_equally_long ? "" : "the first ", shared, count == 1 ? "differs," : "differ, first",
                      first, list_element_repr(before, first), list_element_repr(after, first));
  if (count > 1) text += fmt::format(", last at index {}", last);
  if (!are_equally_long || before.type() == AttributeProto::STRINGS) return std::pair(text, std::nullopt);
  return std::pair(count > 1 ? text + fmt::format(", largest absolute difference {:.6g}", largest) : text,
                   largest);
}

}  // namespace onnx_lsp
