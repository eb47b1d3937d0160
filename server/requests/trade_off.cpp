#include "requests/trade_off.h"

#include "onnx_lsp/ide/review.h"
#include "onnx_lsp/report/run_report.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Gives a line for each reason, with the first nodes that it holds for.
std::string kept_lines(const std::vector<FloatNode>& kept) {
  constexpr size_t most_lines = 12;
  constexpr size_t most_names = 2;
  std::vector<std::vector<const FloatNode*>> groups;
  std::map<std::string_view, size_t> group_of;
  for (const FloatNode& each : kept) {
    const auto [known, is_new] = group_of.try_emplace(each.reason, groups.size());
    (is_new ? groups.emplace_back() : groups[known->second]).push_back(&each);
  }
  std::string text;
  size_t listed = 0;
  for (const auto& group : groups | std::views::take(most_lines)) {
    std::vector<std::string> names;
    for (const FloatNode* each : group | std::views::take(most_names))
      names.push_back(fmt::format("{} {}", printable(each->op), quote(each->name)));
    text +=
        fmt::format("  {}{}: {}\n", fmt::join(names, ", "),
                    group.size() > most_names ? fmt::format(" and {} more", group.size() - most_names) : "",
                    group.front()->reason);
    listed += group.size();
  }
  return text + (listed < kept.size() ? fmt::format("  and {} more\n", kept.size() - listed) : "");
}

}  // namespace

std::string rewrite_text(const Rewritten& rewritten) {
  std::string text = changes_text(rewritten);
  if (!rewritten.trade_off) return text;
  const TradeOff& trade_off = *rewritten.trade_off;
  if (trade_off.seconds_before && trade_off.seconds_after)
    text += fmt::format("Time of a run on one thread: {} → {}, which is {:.2f} of it.\n",
                        time_text(*trade_off.seconds_before), time_text(*trade_off.seconds_after),
                        *trade_off.seconds_after / *trade_off.seconds_before);
  const auto before = static_cast<double>(trade_off.weight_bytes_before);
  const auto after = static_cast<double>(trade_off.weight_bytes_after);
  if (before > 0)
    text += fmt::format("Weights: {} → {}, which is {:.2f} of them.\n", brief_bytes(before),
                        brief_bytes(after), after / before);
  if (!trade_off.kept.empty())
    text +=
        fmt::format("In float, {}:\n{}", count_of(trade_off.kept.size(), "node"), kept_lines(trade_off.kept));
  return text;
}

Json trade_off_json(const TradeOff& trade_off, KeyStyle style) {
  const auto key = [&](const char* with_underscores, const char* with_capitals) {
    return style == KeyStyle::Underscores ? with_underscores : with_capitals;
  };
  Json points = Json::array();
  for (const TradeOffPoint& each : trade_off.points)
    points.push_back({{key("float_nodes", "floatNodes"), each.float_nodes},
                      {"error", each.error},
                      {"time", or_null(each.time)},
                      {key("is_chosen", "isChosen"), each.is_chosen}});
  Json kept = Json::array();
  for (const auto& [name, op, reason] : trade_off.kept)
    kept.push_back({{"name", name}, {"op", op}, {"reason", reason}});
  return {{"budget", trade_off.budget},
          {"points", std::move(points)},
          {"kept", std::move(kept)},
          {key("seconds_before", "secondsBefore"), or_null(trade_off.seconds_before)},
          {key("seconds_after", "secondsAfter"), or_null(trade_off.seconds_after)},
          {key("weight_bytes_before", "weightBytesBefore"), trade_off.weight_bytes_before},
          {key("weight_bytes_after", "weightBytesAfter"), trade_off.weight_bytes_after}};
}

}  // namespace onnx_lsp
