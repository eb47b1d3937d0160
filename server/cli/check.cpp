#include <absl/strings/strip.h>

#include <future>
#include <thread>

#include <deque>
#include "cli/checking.h"
#include "onnx_lsp/deploy/placement.h"
#include "onnx_lsp/deploy/project_rules.h"
#include "onnx_lsp/deploy/weight_checks.h"
#include "onnx_lsp/model/codes/reading.h"
#include "onnx_lsp/snapshot/embedded.h"
#include "onnx_lsp/support/spelling.h"
#include "project/project.h"
#include "runner/runtime_target.h"

namespace onnx_lsp {
namespace {

/// What the check of one file gives.
struct Report {
  Exit exit = Exit::Fine;
  /// What is printed on standard error.
  std::string text;
  Json findings = Json::array();
  size_t errors = 0;
  size_t warnings = 0;
  /// The names of the dynamic dimensions of the model's inputs.
  Strings symbols;
};

/// Puts errors in the place of the warnings that a model's weights are not at hand.
void require_weight_files(const Model& model, std::vector<Diagnostic>& faults) {
  for (Diagnostic& error : check_weight_files(model)) {
    std::erase_if(faults,
                  [&](const Diagnostic& each) { return each.code == error.code && each.part == error.part; });
    faults.push_back(std::move(error));
  }
}

/// Checks files one after another, on one thread, with a runtime of its own.
class Checker {
 public:
  Checker(const CheckOptions& options, Bindings bindings, Bases bases)
      : options_(options),
        bindings_(std::move(bindings)),
        bases_(std::move(bases)),
        targets_(options.targets),
        target_(make_runtime_target(options.runtime)) {}

  Report check(const std::string& file) {
    Report report;
    const auto project = sound_project_of(file);
    try {
      snapshot_ = analyse(file, *project);
      if (options_.fixes) fix(file, *project, report);
    } catch (const Error& error) {
      return unreadable(file, error.what());
    }
    std::vector<Diagnostic> faults =
        find_faults(*snapshot_, *project, options_.checks_weights || project->checks_weights);
    // Only a JSON report has the hints unasked, and placing a fault makes a binary's view.
    if (!options_.hints && !options_.json)
      std::erase_if(faults, [](const Diagnostic& each) { return each.severity == Severity::Hint; });
    std::ranges::stable_sort(faults, {},
                             [&](const Diagnostic& each) { return snapshot_->locate(each).begin; });
    for (const Diagnostic& each : faults) add(file, each, report);
    if (report.errors > 0 || (report.warnings > 0 && (options_.is_strict || project->is_strict)))
      report.exit = Exit::Faults;
    report.symbols = snapshot_->inference().symbols;
    return report;
  }

 private:
  [[nodiscard]] bool is_for_person() const { return !options_.json && options_.format == "text"; }

  [[nodiscard]] std::shared_ptr<const Snapshot> analyse(const std::string& file,
                                                        const Project& project) const {
    require_listable(file);
    if (is_named_as_rules(file)) return Snapshot::of_rules(std::make_shared<Text>(read_typed_file(file)));
    const auto host = host_of_name(file);
    if (!host) return analyse_dumps(read_source(file, options_.base), project.options(bindings_));
    Bytes bytes = open_bytes(file);
    return analyse_host(std::make_shared<Text>(std::string(absl::StripPrefix(read_text(bytes), "\uFEFF"))),
                        *host, project.options(bindings_));
  }

  std::vector<Diagnostic> find_faults(const Snapshot& snapshot, const Project& project, bool reads_weights) {
    std::vector<Diagnostic> faults = snapshot.diagnostics();
    const Targets targets = snapshot.source().rules ? Targets() : targets_.with(project.targets);
    if ((!targets.is_empty() || reads_weights) && !snapshot.literals())
      require_weight_files(snapshot.model(), faults);
    if (targets.has_runtime) std::ranges::move(check_target(snapshot, *target_), std::back_inserter(faults));
    std::ranges::move(check_tables(snapshot, targets.tables, options_.json), std::back_inserter(faults));
    if (reads_weights) std::ranges::move(check_weights(snapshot.index()), std::back_inserter(faults));
    std::ranges::move(check_rules(snapshot, project.rules), std::back_inserter(faults));
    std::erase_if(faults, [&](const Diagnostic& each) {
      return project.ignored_codes.contains(each.code.name) ||
             std::ranges::count(options_.ignored_codes, each.code.name) > 0;
    });
    return faults;
  }

  void fix(const std::string& file, const Project& project, Report& report) {
    Notes notes;
    const Strings titles = fix_file(
        file, *snapshot_, [&](const Snapshot& each) { return find_faults(each, project, false); }, bases_,
        notes);
    if (!titles.empty()) snapshot_ = analyse(file, project);
    for (const std::string& title : titles)
      report.text += message_text(file, Severity::Info, "fixed: " + title);
    for (const std::string& note : notes) report.text += message_text(file, Severity::Warning, note);
  }

  void add(const std::string& file, const Diagnostic& fault, Report& report) const {
    report.errors += fault.severity == Severity::Error ? 1 : 0;
    report.warnings += fault.severity == Severity::Warning ? 1 : 0;
    if (is_for_person()) return void(report.text += diagnostic_text(file, *snapshot_, fault));
    report.findings.push_back(diagnostic_json(file, *snapshot_, fault));
    if (!options_.json)
      report.findings.back()["has_lines"] = !snapshot_->is_view() && fault.code != codes::unreadable;
  }

  Report unreadable(const std::string& file, const std::string& reason) {
    Report report;
    snapshot_ = Snapshot::of_failure(std::make_shared<Text>(), reason);
    add(file, snapshot_->diagnostics().front(), report);
    report.exit = Exit::CouldNotRun;
    report.text = message_text(file, Severity::Error, fmt::format("{} [{}]", reason, codes::unreadable.name));
    return report;
  }

  const CheckOptions& options_;
  const Bindings bindings_;
  const Bases bases_;
  const Targets targets_;
  const std::unique_ptr<Target> target_;
  std::shared_ptr<const Snapshot> snapshot_;
};

/// Checks files on all cores, and gives `take` each report in the order of the files.
void check_all(const CheckOptions& options, const Strings& files, const Bindings& bindings,
               const std::function<void(Report)>& take) {
  std::vector<std::promise<Report>> promises(files.size());
  std::vector<std::future<Report>> reports;
  std::ranges::transform(promises, std::back_inserter(reports), &std::promise<Report>::get_future);
  std::atomic<size_t> next = 0;
  const auto work = [&](const std::stop_token& stop) {
    // A checker is never taken apart, which would take time: the process is about to end.
    static std::mutex mutex;
    static auto* const kept = new std::deque<Checker>();
    std::unique_lock lock(mutex);
    Checker& checker = kept->emplace_back(options, bindings, options.fixes ? find_bases(files) : Bases());
    lock.unlock();
    for (size_t at = next++; at < files.size() && !stop.stop_requested(); at = next++) {
      try {
        promises[at].set_value(checker.check(files[at]));
      } catch (const std::exception&) {
        promises[at].set_exception(std::current_exception());
      }
    }
  };
  // Two arguments may name one file, which two threads must not fix at once.
  const size_t count =
      options.fixes ? 1 : std::clamp<size_t>(std::thread::hardware_concurrency(), 1, files.size());
  std::vector<std::jthread> threads;
  while (threads.size() < count && files.size() > 1) threads.emplace_back(work);
  if (threads.empty()) work({});
  for (auto& report : reports) take(report.get());
}

void require_sense(const CheckOptions& options, const Strings& files) {
  for (const std::string& code : options.ignored_codes) require_code(code);
  if (options.fixes && std::ranges::count(files, "-") > 0)
    throw Error("--fix needs a file to write, and not standard input");
  const auto asks_runtime = [](const std::string& file) { return project_of(file)->targets.has_runtime; };
  if (!Targets(options.targets).has_runtime &&
      (!options.runtime.library.empty() || !options.runtime.providers.empty()) &&
      std::ranges::none_of(files, asks_runtime))
    throw Error("--runtime and --provider describe a target; add --target {}", runtime_target_name);
}

}  // namespace

Exit run_check(const CheckOptions& options) {
  const Strings files = find_models(options.files);
  require_sense(options, files);
  const Bindings bindings = parse_bindings(options.sizes);
  Bindings unused = bindings;
  Report all;
  const bool is_for_github = options.format == "github";
  check_all(options, files, bindings, [&](Report report) {
    all.exit = std::max(all.exit, report.exit);
    all.errors += report.errors;
    all.warnings += report.warnings;
    for (const std::string& symbol : report.symbols) unused.erase(symbol);
    // GitHub reads commands from standard error too, and one form of them anywhere in a line.
    if (!is_for_github) fmt::print(stderr, "{}", report.text);
    for (Json& each : report.findings)
      is_for_github ? write_output(github_command(each)) : all.findings.push_back(std::move(each));
  });
  if (options.json)
    write_output(json_text({{"diagnostics", std::move(all.findings)}}) + "\n");
  else if (options.format == "sarif")
    write_output(json_text(sarif_log(all.findings)) + "\n");
  if (files != options.files)
    fmt::print(stderr, "{}: {}, {}\n", count_of(files.size(), "file"), count_of(all.errors, "error"),
               count_of(all.warnings, "warning"));
  if (!unused.empty() && all.exit != Exit::CouldNotRun)
    throw Error("no model's inputs have the dimension {}", quote(unused.begin()->first));
  return all.exit;
}

}  // namespace onnx_lsp
