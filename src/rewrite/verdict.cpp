// Says what was run and compared to verify a result, and what was not.

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include "onnx_lsp/rewrite/verify_tally.h"
#include "onnx_lsp/runtime/inputs/samples.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr size_t most_outputs_named = 4;

std::string names_text(const std::set<std::string>& names) {
  std::vector<std::string> quoted;
  for (const std::string& each : names | std::views::take(most_outputs_named)) quoted.push_back(quote(each));
  return absl::StrJoin(quoted, ", ") +
         (names.size() > quoted.size() ? fmt::format(" and {} more", names.size() - quoted.size()) : "");
}

/// `samples` is the number that the user has given.
std::string inputs_text(const TrialList& trials, size_t samples) {
  const Trial& first = trials.front();
  if (samples > 0)
    return fmt::format("on {}your {}{}", trials.size() < samples ? fmt::format("{} of ", trials.size()) : "",
                       samples == 1 ? "sample" : count_of(samples, "sample"),
                       first.has_made_up ? ", with the other inputs made up" : "");
  if (first.has_given) return first.has_made_up ? "on your inputs, with the rest made up" : "on your inputs";
  if (!first.has_made_up) return "with no inputs";
  std::vector<std::string> sizes;
  for (const Trial& each : trials) {
    if (!each.sizes.empty() && std::ranges::count(sizes, each.sizes) == 0) sizes.push_back(each.sizes);
  }
  return fmt::format("on {} of made-up inputs{}{}", count_of(trials.size(), "set"),
                     sizes.empty() ? "" : ", at ", fmt::join(sizes, " and at "));
}

/// Gives a paragraph for each of the outputs that are furthest off.
std::string agreement_lines(const std::vector<OutputAgreement>& outputs) {
  std::string text;
  for (const OutputAgreement& each : worst_outputs(outputs))
    text += "T" + absl::StrReplaceAll(agreement_text(each).substr(1), {{". It is worst", ".\nIt is worst"}}) +
            ".\n";
  return text;
}

}  // namespace

Verification not_verified(std::string_view reason) {
  return {.text = fmt::format("Not verified: {}.\n", reason)};
}

Verification not_run(const RewriteHost& host) {
  return not_verified(host.run_plain ? "verification was turned off" : "the workspace is not trusted");
}

void require_verified(const Verification& verdict, const RewriteRequest& request) {
  if (request.verifying != Verifying::Required || verdict.is_verified) return;
  const size_t start = verdict.text.find(':');
  throw Refusal("the rewrite could not be verified" +
                verdict.text.substr(start, verdict.text.find(".\n") - start));
}

Verification Verifier::verdict_of(const Tally& tally) const {
  std::set<std::string> random;
  std::set<std::string> others;
  for (const auto& output : tally.result.model().proto().graph().output()) {
    if (!tally.compared.contains(output.name()))
      (random_outputs_.contains(output.name()) ? random : others).insert(output.name());
  }
  std::string reason = tally.obstacle;
  if (reason.empty() && tally.modes.empty() && !tally.missing_kernel.empty())
    reason = "the runtime has no kernel for a node of the result";
  if (reason.empty() && !random.empty()) reason = "random numbers go into " + names_text(random);
  if (reason.empty() && !others.empty())
    reason = fmt::format("the original gave nothing steady to compare in {}", names_text(others));
  TrialList compared;
  for (const size_t at : tally.compared_trials) compared.push_back(trials_[at]);
  Verification verdict = tally.check.verdict;
  verdict.is_verified = reason.empty();
  verdict.text = reason.empty() ? "Verified: " : not_verified(reason).text;
  if (!tally.compared.empty())
    verdict.text +=
        fmt::format("{} {}.\nThe {}relative error is {:.2g}, where {:.2g} is allowed{}.\n",
                    reason.empty()                     ? claim
                    : random.empty() && others.empty() ? "The outputs agree"
                                                       : "The other outputs agree",
                    inputs_text(compared, sample_names(interface_, request_.run).size()),
                    pools() ? "" : "largest ", verdict.relative_error.value_or(0), tally.allowed_error,
                    tally.unequal_share > 0
                        ? fmt::format(", and {:.3g}% of the integers differ", 100 * tally.unequal_share)
                        : "");
  const auto held_out = std::ranges::count_if(compared, &Trial::is_held_out);
  if (pools() && held_out > 0 && compared.front().has_given)
    verdict.text +=
        fmt::format("It is {:.2g} on the {} that neither calibration nor the search saw.\n",
                    tally.held_out_error, held_out == 1 ? "sample" : count_of(held_out, "sample"));
  if (!request_.run.samples_path.empty()) verdict.text += agreement_lines(verdict.outputs);
  if (!tally.unsteady.empty())
    verdict.text += fmt::format(
        "On some of those inputs, {} was not compared, since rounding alone moves it as far in the "
        "original.\n",
        names_text(tally.unsteady));
  if (!tally.new_sizes.empty())
    verdict.text +=
        fmt::format("The result also ran at {}, which the original does not take.\n", tally.new_sizes);
  std::vector<std::string_view> ways;
  if (tally.modes.contains(Mode::Unoptimized)) ways.emplace_back("with the optimiser off");
  if (tally.modes.contains(Mode::Default)) ways.emplace_back("in a default session");
  const std::string rounded = fmt::format("{} as on a GPU", tally.rounding);
  if (tally.modes.contains(Mode::Rounded)) ways.emplace_back(rounded);
  if (!ways.empty())
    verdict.text += fmt::format("ONNX Runtime {} {} the result {}.\n", runtime_,
                                trials_.empty() ? "loaded" : "ran", fmt::join(ways, ", and "));
  if (is_original_emulated_)
    verdict.text +=
        "It lacks the original's bfloat16 kernels, so each node of that was computed in float32 and "
        "rounded.\n";
  if (!tally.missing_kernel.empty())
    verdict.text +=
        fmt::format("A default session{} does not load the result, since it has no bfloat16 kernel for {}.\n",
                    request_.run.providers.empty() ? " on a CPU" : "", tally.missing_kernel);
  if (tally.has_optimizer_fault)
    verdict.text += "A default session fails or gives other outputs, as it does with the original.\n";
  return verdict;
}

}  // namespace onnx_lsp
