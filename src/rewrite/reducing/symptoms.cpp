#include "onnx_lsp/rewrite/reducing/symptoms.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "onnx_lsp/report/run_report.h"
#include "onnx_lsp/runtime/optimizer.h"
#include "onnx_lsp/runtime/recorder.h"

namespace onnx_lsp {
namespace {

/// Keeps the letters of a message that are in no quotes and no brackets, where its names and sizes are.
std::string bare_letters(std::string_view message) {
  std::string letters;
  int depth = 0;
  bool is_quoted = false;
  for (const char each : message) {
    is_quoted ^= each == '\'';
    depth += absl::StrContains("([{", each) ? 1 : absl::StrContains(")]}", each) ? -1 : 0;
    if (depth <= 0 && !is_quoted && absl::ascii_isalpha(each)) letters += each;
  }
  return letters;
}

/// A function's name changes when the model is anonymised, and a call goes when it is inlined.
std::string operator_of(const Node* node) {
  return node != nullptr && node->callee == nullptr ? node->proto->op_type() : "";
}

}  // namespace

std::optional<Symptom> symptom_of_run(const Snapshot& model, const RunRequest& request,
                                      const RewriteHost& host) {
  const RunResults results = host.run(model, request, nullptr);
  const Finding& found = results.failure ? results.failure : results.first_non_finite;
  if (!found) {
    if (are_outputs_finite(model.index(), results)) return std::nullopt;
    return Symptom{"constant",
                   "An output has an infinity or a NaN, which comes from a constant of the model."};
  }
  const Statement statement = statement_of(model.index(), found);
  const std::string cause = results.has_timed_out ? "time limit"
                            : results.failure
                                ? operator_of(statement.node) + " fails: " + bare_letters(found.message)
                                : operator_of(statement.node) + " is not finite";
  return Symptom{cause, statement.located(), statement.node};
}

std::optional<Symptom> symptom_of_optimizer(const Snapshot& model, RunRequest request,
                                            const RewriteHost& host) {
  if (request.optimization == Optimization::None) request.optimization = Optimization::All;
  const OptimizedRun run =
      compare_optimized(model, request, host.run_plain, host.progress.should_stop, false);
  if (!run.is_faulty) return std::nullopt;
  return Symptom{
      absl::StrContains(run.message, "the model does not") ? "optimiser fails" : "optimiser differs",
      statement_of(model.index(), {.message = run.message}).text};
}

std::optional<Symptom> symptom_among(const Snapshot& model, const std::vector<Diagnostic>& diagnostics,
                                     const std::string& wanted_kind) {
  for (const Severity severity : {Severity::Error, Severity::Warning}) {
    for (const Diagnostic& each : diagnostics) {
      const Node* node = model.index().node_at(each.part);
      // What the node has follows the reason, and changes with its sizes.
      const std::string kind =
          operator_of(node) + bare_letters(each.message.substr(0, each.message.find(", and ")));
      if (each.severity == severity && (wanted_kind.empty() || kind == wanted_kind))
        return Symptom{
            kind,
            statement_of(model.index(), {.node = node != nullptr ? static_cast<int>(node->id) : no_id,
                                         .message = each.message})
                .located(),
            node};
    }
  }
  return std::nullopt;
}

}  // namespace onnx_lsp
