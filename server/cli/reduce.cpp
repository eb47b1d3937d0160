#include "onnx_lsp/rewrite/reducing/reduce.h"

#include "cli/fault_command.h"
#include "cli/rewritten.h"
#include "onnx_lsp/deploy/placement.h"
#include "onnx_lsp/ide/review.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/anonymize.h"
#include "project/targets.h"
#include "requests/rewriting.h"
#include "runner/runtime_target.h"

namespace onnx_lsp {
namespace {

/// A text with no more bytes of tensors than this spells them all.
constexpr std::uint64_t most_bytes_in_text = 1 << 20;

std::uint64_t tensor_bytes(const Model& model) {
  std::uint64_t bytes = 0;
  for_each_tensor(model,
                  [&](const TensorProto& each, const std::string&) { bytes += byte_size(each).value_or(0); });
  return bytes;
}

/// The fault is the first that the targets find in the whole model.
FindSymptom refusal_by(const Targets& targets, const RunRequest& settings) {
  const std::shared_ptr<Target> runtime = make_runtime_target(settings);
  return [targets, runtime, kind = std::string()](const Snapshot& model) mutable {
    Diagnostics found = check_tables(model, targets.tables, true);
    if (targets.has_runtime) std::ranges::move(check_target(model, *runtime), std::back_inserter(found));
    auto symptom = symptom_among(model, found, kind);
    if (symptom) kind = symptom->kind;
    return symptom;
  };
}

void write_reduced(Model model, Conversion conversion, Notes& notes) {
  conversion.inline_weights = tensor_bytes(model) <= most_bytes_in_text;
  if (!conversion.inline_weights && conversion.to == Format::Text)
    notes.emplace_back("the result has over 1 MB of tensors, so a binary would suit it better than a text");
  convert(std::move(model), conversion, {}, notes);
}

}  // namespace

Exit run_reduce(const ReduceOptions& options) {
  Source source = read_source(options.file, options.base);
  if (print_syntax_errors(options.file, source)) return Exit::CouldNotRun;
  const Snapshot& snapshot = *keep_snapshot(std::move(source));
  Conversion conversion = conversion_of(options.output, {});
  conversion.input = options.file;
  conversion.is_part = true;
  refuse_losing_weights(snapshot.model(), conversion);
  RunArguments arguments = options.run;
  arguments.inputs.insert(arguments.inputs.end(), options.settings.begin(), options.settings.end());
  ReduceRequest request{.run = arguments.read(snapshot.model()), .anonymizes = options.anonymizes};
  if (!request.run.samples_path.empty())
    throw Error("a model is reduced on one set of inputs; give it with --input or --inputs");
  require_symbols(snapshot.inference(), request.run.dims = parse_bindings(options.dims));
  if (options.command) {
    request.find = failure_of_command(*options.command, request.run.time_limit);
    request.values = RealValues::IfTheFaultStays;
  } else if (!options.targets.empty()) {
    request.find = refusal_by(Targets(options.targets), request.run);
    request.values = RealValues::Never;
  }

  // The best so far is always on the disk, so that Ctrl-C loses nothing.
  std::optional<std::pair<size_t, std::uint64_t>> last;
  const auto on_smaller = [&](const Reduced& best) {
    const std::pair size(best.nodes_after, tensor_bytes(best.model));
    // A text of a large model's tensors would take longer to write than the rest of the search.
    if (Notes ignored;
        conversion.to == Format::Binary || size.second <= most_bytes_in_text || !options.anonymizes)
      write_reduced(options.anonymizes ? anonymize(best.model, request.run.seed).model : best.model.copy(),
                    conversion, ignored);
    if (std::exchange(last, size) != size && !options.json)
      fmt::print(stderr, "After {}: {}, and {} of tensors\n", count_of(best.runs, "run"),
                 count_of(size.first, "node"), brief_bytes(static_cast<double>(size.second)));
  };
  RunnerProcess runner;
  Reduced reduced;
  try {
    reduced = reduce(snapshot, request, host_of(runner, request.run, true, {}), on_smaller);
  } catch (const Refusal& refusal) {
    print_message(
        options.file, Severity::Error,
        fmt::format("{}; {}", refusal.what(),
                    last ? "the output is anonymised, and lacks the fault" : "nothing was written"));
    return Exit::Faults;
  }
  if (options.command && reduced.nodes_after <= 1 && fails_on_any_model(request.find))
    reduced.notes.emplace_back(
        "the command fails on a model of one Identity node too, so the fault may not be the model's");
  write_reduced(std::move(reduced.model), conversion, reduced.notes);
  write_output(options.json ? json_text({{"fault", reduced.fault},
                                         {"nodes_before", reduced.nodes_before},
                                         {"nodes_after", reduced.nodes_after},
                                         {"runs", reduced.runs},
                                         {"kept", reduced.kept},
                                         {"notes", reduced.notes}}) +
                                  "\n"
                            : fmt::format("{}\nNodes, without Constant: {} → {}, in {}\n", reduced.fault,
                                          number_text(static_cast<std::int64_t>(reduced.nodes_before)),
                                          number_text(static_cast<std::int64_t>(reduced.nodes_after)),
                                          count_of(reduced.runs, "run")));
  for (const std::string& note : options.json ? Notes() : reduced.notes)
    print_message(options.file, Severity::Warning, note);
  return Exit::Fine;
}

}  // namespace onnx_lsp
