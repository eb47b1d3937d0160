#include "onnx_lsp/analysis/series.h"

#include <absl/strings/ascii.h>

namespace onnx_lsp {
namespace {

constexpr size_t shortest_series = 8;
constexpr size_t fewest_repeats = 3;
/// A layer has at most this many values, such as the keys and values of two kinds of attention with scales.
constexpr size_t most_values_of_layer = 8;

/// Drops the numbers and what sets them off, since an exporter numbers `key` again as `key.3`.
std::string letters_of(std::string_view name) {
  std::string letters(name);
  std::erase_if(letters, [](char c) { return absl::ascii_isdigit(c) || c == '.' || c == '_'; });
  return letters;
}

}  // namespace

std::vector<Series> find_series(std::span<const Value* const> values, const Inference& inference) {
  if (values.size() < shortest_series) return {};
  std::vector<std::string> stems;
  std::vector<std::string> types;
  for (const Value* value : values) {
    stems.push_back(value != nullptr ? letters_of(value->name) : "");
    types.push_back(value != nullptr ? describe(inference.of(*value)) : "");
  }
  const auto length_at = [&](size_t begin, size_t period) {
    size_t end = begin;
    while (end < values.size() && values[end] != nullptr &&
           (end < begin + period || (stems[end] == stems[end - period] && types[end] == types[end - period])))
      ++end;
    const size_t repeats = (end - begin) / period;
    return repeats >= fewest_repeats ? repeats * period : 0;
  };
  std::vector<Series> found;
  for (size_t begin = 0; begin < values.size();) {
    size_t length = 0;
    for (size_t period = 1; period <= most_values_of_layer && length < shortest_series; ++period)
      length = length_at(begin, period);
    if (length < shortest_series) {
      ++begin;
      continue;
    }
    Series& series = found.emplace_back(begin, begin + length);
    absl::flat_hash_map<std::string_view, size_t> places;
    for (; begin < series.end; ++begin) {
      const auto [place, is_new] = places.try_emplace(types[begin], series.types.size());
      if (is_new) series.types.emplace_back(values[begin], 0);
      ++series.types[place->second].second;
    }
  }
  return found;
}

}  // namespace onnx_lsp
