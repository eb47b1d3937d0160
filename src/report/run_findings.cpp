// Says in sentences what a run found.

#include "onnx_lsp/model/names.h"
#include "onnx_lsp/report/run_report.h"
#include "onnx_lsp/runtime/agreement.h"
#include "onnx_lsp/runtime/recorder.h"
#include "onnx_lsp/runtime/timing.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

bool was_compared(const RunResults& results) { return !results.gaps.empty() && !results.failure; }

std::string comparison_verdict(const Index& index, const RunResults& results) {
  const bool has_all_outputs = std::ranges::all_of(index.main().outputs, [&](const Value* each) {
    return each != nullptr && results.gaps[each->id].is_compared;
  });
  if (has_all_outputs) return results.outputs_differ ? "The outputs differ" : "The outputs agree";
  return results.outputs_differ ? "Not every output was compared, and some values differ"
                                : "Not every output was compared, and those that were agree";
}

std::string comparison_text(const Snapshot& snapshot, const RunRequest& request, const RunResults& results) {
  double worst = 0;
  for (const Value* output : snapshot.index().main().outputs) {
    if (output != nullptr && results.gaps[output->id].differs)
      worst = std::max(worst, results.gaps[output->id].relative_error());
  }
  return fmt::format(
      "{}{}. Values outside the tolerance: {} of the {} that were compared{}",
      comparison_verdict(snapshot.index(), results),
      worst > 0 && std::isfinite(worst) ? ", with a relative error of up to " + brief_number(worst) : "",
      std::ranges::count_if(results.gaps, &Gap::differs),
      std::ranges::count_if(results.gaps, &Gap::is_compared),
      request.against.empty() ? "" : " with " + quote(path_beside(snapshot.model(), request.against)));
}

/// Says what the runs on all samples found, and which sample the rest of the report is about.
void add_sample_findings(const SampledRuns& samples, absl::FunctionRef<void(const Finding&)> add) {
  if (samples.count == 0) return;
  const std::vector<OutputAgreement> outputs = worst_outputs(samples.outputs);
  for (const OutputAgreement& each : outputs)
    add({.message = fmt::format("Over {}, {}", count_of(samples.done, "sample"), agreement_text(each))});
  add({.message = fmt::format(
           "{} of {} ran{}. The values here are those of {}{}", samples.done,
           count_of(samples.count, "sample"),
           outputs.empty()
               ? ""
               : fmt::format(", and the outputs are outside the tolerance in {}", samples.differing),
           samples.shown_name,
           samples.is_shown_faulty ? ", which has a fault"
           : outputs.empty()       ? ""
                                   : ", which is the worst")});
}

Finding blame_finding(const Blame& blame) {
  if (blame.nodes.empty()) return {};
  return {.node = blame.nodes.front().node,
          .message =
              fmt::format("Of {}, this brings the most error. Restoring it to float would take the relative "
                          "error of the outputs from {:.2g} to {:.2g}{}",
                          count_of(blame.candidates, "quantised node"), blame.error, blame.nodes.front().left,
                          blame.nodes.size() > 1 ? fmt::format(", and restoring the worst {} to {:.2g}",
                                                               blame.nodes.size(), blame.nodes.back().left)
                                                 : "")};
}

std::string race_text(const Race& race, const RunRequest& request) {
  if (race.runs == 0) return "";
  const auto spelt = [](const RunTimes& each) {
    return fmt::format("{} ({} to {})", time_text(each.median), time_text(each.low), time_text(each.high));
  };
  const bool overlap = race.own.low <= race.other.high && race.other.low <= race.own.high;
  return fmt::format(
      "In a default session{}, this model takes {}, and the other {}. That is {:.2f} of the other's time{}. "
      "Each is the median of {}, taken in turns, with the middle half in brackets",
      request.threads > 0 ? " on " + count_of(request.threads, "thread") : "", spelt(race.own),
      spelt(race.other), race.own.median / race.other.median, overlap ? ", which is within the noise" : "",
      count_of(race.runs, "run"));
}

/// Says why the order of a profile's nodes cannot be trusted, or gives an empty text.
std::string profile_doubt(const Profile& profile) {
  if (is_noisy(profile))
    return fmt::format(
        "The machine was too noisy to rank nodes: their times varied by {:.0f}% from run to run. Profile "
        "again "
        "when it is idle",
        100 * profile.noise);
  if (profile.runs > 0 && profile.runs < least_telling_runs)
    return fmt::format("The times are of only {}, which is too few to tell whether the machine was quiet",
                       count_of(profile.runs, "run"));
  return "";
}

}  // namespace

std::string node_text(const Node& node) {
  const std::string scope = node.scope->path();
  return fmt::format("{} ({}){}", node.label(), printable(operator_name(*node.proto)),
                     scope.empty() ? "" : " in " + printable(scope));
}

std::string Statement::located() const {
  return node != nullptr ? fmt::format("At {}: {}", node_text(*node), text) : text;
}

Statement statement_of(const Index& index, const Finding& finding) {
  Statement made{finding.node != no_id ? &index.nodes()[finding.node] : nullptr, finding.message};
  if (made.node == nullptr)
    made.text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(made.text.front())));
  if (!made.text.ends_with('.')) made.text += '.';
  return made;
}

bool has_fault(const Index& index, const RunResults& results) {
  return results.failure || results.outputs_differ || results.optimized.is_faulty ||
         !are_outputs_finite(index, results);
}

std::vector<Statement> run_findings(const Snapshot& snapshot, const RunRequest& request,
                                    const RunResults& results) {
  const Index& index = snapshot.index();
  std::vector<Statement> found;
  const auto add = [&](const Finding& finding) {
    if (finding) found.push_back(statement_of(index, finding));
  };
  const bool is_finite = are_outputs_finite(index, results);
  const bool has_seen_outputs = std::ranges::all_of(index.main().outputs, [&](const Value* each) {
    return each != nullptr && results.values[each->id].times > 0;
  });
  add(results.failure);
  if (results.optimized.is_faulty) add({.message = results.optimized.message});
  add(results.first_non_finite);
  if (results.first_non_finite && is_finite && has_seen_outputs && !results.failure)
    found.back().text += " The outputs are finite, but may be wrong.";
  if (!is_finite && !results.first_non_finite)
    add({.message = "An output has an infinity, which comes from a constant of the model"});
  if (was_compared(results)) add({.message = comparison_text(snapshot, request, results)});
  // In a quantised model, the first value that differs is merely the first that is rounded.
  add(results.blame.nodes.empty() ? results.first_difference : blame_finding(results.blame));
  if (found.empty()) add({.message = "The model ran, and no node made a NaN or an infinity"});
  add_sample_findings(results.samples, add);
  if (!results.optimized.is_faulty) add({.message = results.optimized.message});
  add({.message = race_text(results.race, request)});
  add({.message = profile_doubt(results.profile)});
  return found;
}

std::string run_verdict(const Index& index, const RunResults& results) {
  if (results.failure) return results.has_timed_out ? "The run was stopped" : "The run failed";
  if (results.optimized.is_faulty) return "The runtime's optimiser breaks the model";
  if (!are_outputs_finite(index, results)) return "An output has a NaN or an infinity";
  if (results.first_non_finite) return "A node made a NaN or an infinity";
  if (was_compared(results)) return comparison_verdict(index, results);
  if (results.profile.runs == 0) return "The run found no fault";
  return fmt::format("One run takes {}{}", time_text(results.profile.seconds),
                     is_noisy(results.profile) ? ", on a noisy machine" : "");
}

std::string run_headline(const Snapshot& snapshot, const RunRequest& request, const RunResults& results) {
  std::string first = run_findings(snapshot, request, results).front().located();
  if (results.profile.runs == 0) return first;
  return fmt::format("{} One run takes {}{}.", first, time_text(results.profile.seconds),
                     is_noisy(results.profile) ? ", but the machine was too noisy to rank nodes" : "");
}

}  // namespace onnx_lsp
