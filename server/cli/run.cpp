#include "cli/progress_line.h"
#include "cli/terminal.h"
#include "onnx_lsp/report/run_report.h"
#include "onnx_lsp/storage/weight_files.h"
#include "onnx_lsp/support/spelling.h"
#include "runner/plain.h"
#include "runner/runner.h"

namespace onnx_lsp {
namespace {

RunResults run_in_terminal(const Snapshot& snapshot, const RunRequest& request) {
  ProgressLine line("Running");
  RunResults results =
      run_as_asked(snapshot, request, {.report = std::bind_front(&ProgressLine::show, &line)});
  if (results.has_timed_out) results.failure.message += ". --time-limit raises the limit";
  return results;
}

}  // namespace

Exit run_and_report(const RunOptions& options) {
  Source source = read_source(options.file, options.base);
  if (print_syntax_errors(options.file, source)) return Exit::CouldNotRun;
  const Snapshot& snapshot = *keep_snapshot(std::move(source));
  RunArguments arguments = options.run;
  arguments.inputs.insert(arguments.inputs.end(), options.settings.begin(), options.settings.end());
  RunRequest request = arguments.read(snapshot.model());
  request.dims = parse_bindings(options.dims);
  require_symbols(snapshot.inference(), request.dims);
  refuse_arrays_over(snapshot.model(), request.save_folder);
  for (const Value* value :
       options.values.empty() ? std::vector<const Value*>() : values_named(snapshot, options.values))
    request.chosen.push_back(static_cast<int>(value->id));
  RunResults results = run_in_terminal(snapshot, request);
  for (const int id : request.chosen) {
    if (results.values[id].times == 0 && !results.failure)
      results.notes.push_back(
          fmt::format("{} was not seen: its node did not run, or it is no tensor of a common dtype",
                      quote(snapshot.index().values()[id].name)));
  }
  write_output(options.json ? json_text(run_json(snapshot, request, results)) + "\n"
                            : run_text(snapshot, request, results));
  // What `check` finds often says more of a failure than the runtime does.
  if (results.failure) print_diagnostics(options.file, snapshot, Severity::Error);
  return has_fault(snapshot.index(), results) ? Exit::Faults : Exit::Fine;
}

}  // namespace onnx_lsp
