#include "onnx_lsp/ide/run_results.h"

#include "onnx_lsp/model/codes/runs.h"
#include "onnx_lsp/report/markdown.h"
#include "onnx_lsp/report/run_report.h"
#include "onnx_lsp/runtime/observing.h"
#include "onnx_lsp/runtime/timing.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

std::string bars(const std::vector<int>& histogram) {
  constexpr auto heights = std::to_array<std::string_view>({"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"});
  const int tallest = std::ranges::max(histogram);
  std::string text;
  for (const int count : histogram)
    text += count == 0 ? " " : heights[((count * heights.size()) - 1) / tallest];
  return text;
}

std::string range_text(const Observed& seen) {
  std::vector<std::string> pieces;
  if (seen.finite > 0)
    pieces.push_back(brief_number(seen.least) +
                     (seen.least == seen.greatest ? "" : " … " + brief_number(seen.greatest)));
  if (seen.nans > 0) pieces.push_back(number_text(seen.nans) + " NaN");
  if (seen.infinities > 0) pieces.push_back(number_text(seen.infinities) + " inf");
  return fmt::to_string(fmt::join(pieces, ", "));
}

double non_finite_share(const Observed* seen) {
  const std::int64_t count = seen != nullptr ? seen->nans + seen->infinities : 0;
  return count > 0 ? static_cast<double>(count) / static_cast<double>(count + seen->finite) : 0;
}

std::string error_text(std::string_view word, double error) {
  return error < 0 ? "not compared" : fmt::format("{} {}", word, brief_number(error));
}

/// Makes a tint that has no amounts yet.
Tint blank_tint(std::string_view tint, const RunResults& results) {
  if (tint == "time")
    return {{},
            true,
            time_text,
            is_noisy(results.profile) ? "Time of one run, on a noisy machine" : "Time of one run"};
  if (tint == "added")
    return {
        {}, false, [](double error) { return error_text("adds", error); }, "Relative error that a node adds"};
  if (tint == "error")
    return {{}, false, [](double error) { return error_text("error", error); }, "Relative error"};
  return {{},
          false,
          [](double share) { return fmt::format("{:.3g}% not finite", 100 * share); },
          "NaN and infinity"};
}

double tint_measure(const LastRun& run, const Node& node, std::string_view tint) {
  // A node without a partner, as inside a quantised product, must not pass for one without error.
  const auto is_compared = [&](const Value* output) {
    return output != nullptr && run.gap(*output) != nullptr;
  };
  if ((tint == "added" || tint == "error") && std::ranges::none_of(node.outputs, is_compared)) return -1;
  if (tint == "time" || tint == "added") {
    const auto& amounts = tint == "time" ? run.results().profile.node_seconds : run.results().added_errors;
    const auto id = run.id_in_run(node);
    return id ? amounts[*id] : 0;
  }
  double amount = 0;
  for (const Value* output : node.outputs) {
    const Gap* gap = output != nullptr && tint == "error" ? run.gap(*output) : nullptr;
    if (gap != nullptr) amount = std::max(amount, gap->relative_error());
    if (output != nullptr && tint == "nan" && !output->is_constant())
      amount = std::max(amount, non_finite_share(run.observed(*output)));
  }
  return amount;
}

}  // namespace

Paragraphs explain_observed(const LastRun& run, const Value& value) {
  const Observed* seen = run.observed(value);
  if (seen == nullptr) return {};
  std::vector<std::string> lines{observed_type(*seen)};
  if (std::string elements = elements_text(*seen); !elements.empty()) lines.push_back(std::move(elements));
  // The histogram and the first elements are of the first time, and the range is of all.
  if (!seen->histogram.empty() && seen->times == 1)
    lines.push_back(fmt::format("{} {} {}", brief_number(seen->least), bars(seen->histogram),
                                brief_number(seen->greatest)));
  if (seen->first.size() > 1 || seen->times > 1) {
    const bool has_more = TensorView{.shape = seen->shape}.count() > std::ssize(seen->first);
    lines.push_back(fmt::format("{}= [{}{}]", seen->times > 1 ? "at first " : "",
                                fmt::join(seen->first | std::views::transform(brief_number), ", "),
                                has_more ? ", …" : ""));
  }
  if (const Gap* gap = run.gap(value))
    lines.push_back(fmt::format("{} by up to {}, relative error {}",
                                gap->differs ? "differs" : "agrees, and is off", brief_number(gap->largest),
                                brief_number(gap->relative_error())));
  const auto id = value.producer != nullptr && run.results().profile.runs > 0 ? run.id_in_run(*value.producer)
                                                                              : std::nullopt;
  if (id && run.results().profile.node_seconds[*id] > 0)
    lines.push_back("made in " + time_text(run.results().profile.node_seconds[*id]));
  return {run.is_stale() ? fmt::format("**Last run** (stale: {})", run.staleness()) : "**Last run**",
          code_block(lines)};
}

std::vector<InlayHint> range_hints(const Snapshot& snapshot, const LastRun& run, TextRange range) {
  std::vector<InlayHint> hints;
  const SourceMap& map = snapshot.map();
  for (const Mark& token : map.tokens_in(range)) {
    const Node* node = token.part.role == Role::Output ? snapshot.index().node_of(token.part.owner) : nullptr;
    const Value* value = node != nullptr ? node->outputs[token.part.index] : nullptr;
    // The text already says what a constant is, and what a literal of the compact view is.
    if (value == nullptr || value->is_constant() || !map.find({node->proto, Role::Operator})) continue;
    const Observed* seen = run.observed(*value);
    const std::string text = seen != nullptr ? range_text(*seen) : "";
    if (text.empty()) continue;
    const auto type = map.find({node->proto, Role::Type, snapshot.is_compact() ? 0 : token.part.index});
    hints.push_back({type.value_or(token.range).end,
                     fmt::format(" ⟨{}{}⟩", run.is_stale() ? "stale: " : "", text), true});
  }
  return hints;
}

std::vector<Diagnostic> run_diagnostics(const Snapshot& snapshot, const LastRun& run) {
  std::vector<Diagnostic> found;
  const auto add = [&](const Code& code, const Finding& finding) {
    const Node* node = run.node_now(finding.node);
    if (!finding || (node == nullptr && finding.node != no_id)) return;
    found.push_back(
        {.code = code,
         .message = (run.is_stale() ? "stale, from a run before the last change: " : "") + finding.message,
         .part = node != nullptr ? Part{node->proto, Role::Operator}
                                 : Part{&snapshot.model().proto().graph(), Role::Name},
         .severity = run.is_stale() ? Severity::Info : code.severity});
  };
  add(codes::run_failed, run.results().failure);
  add(codes::non_finite, run.results().first_non_finite);
  add(codes::run_difference, run.results().first_difference);
  return found;
}

std::vector<NodeFinding> node_findings(const LastRun& run) {
  const RunResults& results = run.results();
  std::vector<NodeFinding> found;
  const auto add = [&](const Code& code, const Finding& finding, const std::string& label) {
    if (const Node* node = run.node_now(finding.node); finding && node != nullptr)
      found.push_back({node, code.name, label + (run.is_stale() ? " (stale)" : ""), finding.message});
  };
  const int value = results.first_non_finite.value;
  add(codes::run_failed, results.failure,
      results.has_timed_out ? "the run was stopped here" : "the run failed here");
  // A weight that is not finite to begin with has no figures in the results.
  add(codes::non_finite, results.first_non_finite,
      value == no_id || results.values[value].is_finite() ? "first NaN or infinity"
      : results.values[value].nans > 0                    ? "first NaN"
                                                          : "first infinity");
  add(codes::run_difference, results.first_difference, "first difference");
  return found;
}

std::vector<std::string_view> tints_of(const RunResults& results) {
  std::vector<std::string_view> tints;
  if (results.profile.runs > 0) tints.emplace_back("time");
  if (!results.added_errors.empty()) tints.emplace_back("added");
  if (!results.gaps.empty()) tints.emplace_back("error");
  tints.emplace_back("nan");
  return tints;
}

Tint measure_nodes(const Snapshot& snapshot, const LastRun& run, std::string_view tint) {
  Tint found = blank_tint(tint, run.results());
  if (run.is_stale()) found.title += " (stale)";
  for (const Node& node : snapshot.index().nodes()) found.amounts.push_back(tint_measure(run, node, tint));
  return found;
}

}  // namespace onnx_lsp
