#include "onnx_lsp/report/scaled_report.h"

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/analysis/scaled_statistics.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t histogram_width = 32;

std::string scaled_figure_text(double number) {
  constexpr double largest_whole = 1e10;
  // Adding zero turns -0 into 0.
  return number == std::floor(number) && std::abs(number) < largest_whole
             ? fmt::format("{:.0f}", number + 0.0)
             : fmt::format("{:.4g}", number);
}

std::string extremes_text(const Extremes& range) {
  if (range.is_empty()) return "nan";
  return scaled_figure_text(range.least) +
         (range.least == range.greatest ? "" : " to " + scaled_figure_text(range.greatest));
}

/// Draws the bars on one line, since editors leave gaps between lines. Only an empty bin is blank.
std::string histogram_text(const ScaledStatistics& found) {
  constexpr auto bars = std::to_array<std::string_view>({" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"});
  const std::int64_t tallest = std::ranges::max(found.histogram);
  std::string text;
  for (const std::int64_t count : found.histogram) {
    const std::string_view bar = bars[((count * (std::ssize(bars) - 1)) + tallest - 1) / tallest];
    for (size_t copy = 0; copy < histogram_width / found.histogram.size(); ++copy) text += bar;
  }
  return fmt::format("{} {} {}", scaled_figure_text(found.spanned.least), text,
                     scaled_figure_text(found.spanned.greatest));
}

std::string granularity_text(const ScaledIntegers& scaled, const ScaledStatistics& found,
                             const Facts& facts) {
  if (found.scale_count == 1 && scaled.block_size == 0) return "per tensor";
  const std::string axis =
      scaled.row_length > 0
          ? "K"
          : fmt::format("axis {}", facts.shape ? from_start(scaled.axis, facts.shape->size()) : scaled.axis);
  return scaled.block_size > 0 ? fmt::format("in blocks of {} along {}", scaled.block_size, axis)
                               : "by channel along " + axis;
}

}  // namespace

std::vector<std::string> scaled_lines(const Snapshot& snapshot, const Value& value) {
  const auto scaled = find_scales(value);
  if (!scaled) return {};
  const Facts& facts = snapshot.facts(*scaled->integers);
  const ScaledStatistics found = measure_scaled(snapshot.model(), *scaled, facts.dtype);
  std::vector<std::string> lines{
      fmt::format("{} quantised {}", dtype_name(found.dtype), granularity_text(*scaled, found, facts))};
  const bool has_spread = found.elements.least < found.elements.greatest;
  if (has_spread) lines.push_back(histogram_text(found));
  const bool has_one = found.scale_count == 1;
  lines.push_back(
      fmt::format("{} {}, zero point{} {}", has_one ? "scale" : number_text(found.scale_count) + " scales of",
                  extremes_text(found.scales), has_one ? "" : "s", extremes_text(found.zero_points)));
  if (!found.reals.is_empty())
    lines.push_back(
        fmt::format("{} for {}", found.read > 0 ? "stands" : "can stand", extremes_text(found.reals)));
  if (has_spread) {
    lines.push_back(fmt::format(
        "at the ends, {} at {} and {} at {}, which is {:.3g}% of {}", number_text(found.at_least),
        scaled_figure_text(found.elements.least), number_text(found.at_greatest),
        scaled_figure_text(found.elements.greatest),
        100.0 * static_cast<double>(found.at_least + found.at_greatest) / static_cast<double>(found.read),
        number_text(found.read)));
  }
  if (found.read < found.count)
    lines.push_back(fmt::format("all from an even sample of its {} elements", number_text(found.count)));
  return lines;
}

}  // namespace onnx_lsp
