#include "cli/terminal.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <fmt/color.h>
#include <fmt/ranges.h>

#include <absl/strings/match.h>
#include <algorithm>
#include <array>

#include "onnx_lsp/ide/search.h"
#include "onnx_lsp/print/display.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"
#include "onnx_lsp/syntax/literals.h"
#include "project/project.h"

namespace onnx_lsp {
namespace {

/// How much of a long line is shown on each side of a fault's start.
constexpr TextOffset excerpt_reach = 60;

struct Level {
  std::string_view name;
  fmt::terminal_color colour;
};

Level level_of(Severity severity) {
  using enum fmt::terminal_color;
  constexpr auto levels =
      std::to_array<Level>({{"error", red}, {"warning", yellow}, {"info", blue}, {"hint", cyan}});
  return levels.at(static_cast<size_t>(severity) - 1);
}

std::string coloured(std::string_view text, Severity severity) {
  const char* refusal = std::getenv("NO_COLOR");
  if (!is_terminal(stderr) || (refusal != nullptr && *refusal != '\0')) return std::string(text);
  return fmt::format(fmt::fg(level_of(severity).colour) | fmt::emphasis::bold, "{}", text);
}

/// A view's lines mean little in a terminal, so a fault in a binary names its node.
std::string message_of(const Snapshot& snapshot, const Diagnostic& diagnostic) {
  const Node* node = snapshot.index().node_at(diagnostic.part);
  // A declaration in a subgraph belongs to the node that holds that.
  const Value* declared = snapshot.index().value_of({diagnostic.part.owner, Role::Name});
  if (node == nullptr && declared != nullptr) node = declared->scope->owner;
  if (node == nullptr || !snapshot.is_view()) return diagnostic.message;
  const std::string scope = node->scope->path();
  return fmt::format("{}{}: {}", node->label(), scope.empty() ? "" : " in " + printable(scope),
                     diagnostic.message);
}

std::string place(const std::string& file, const Text& text, TextOffset offset) {
  const Position position = text.position(offset);
  return fmt::format("{}:{}:{}", printable(file), position.line + 1, position.column + 1);
}

std::string excerpt(const Text& text, TextRange range, Severity severity) {
  const std::uint32_t number = text.line_of(range.begin);
  const TextRange line = text.line(number);
  const auto aligned = [&](TextOffset offset) {
    return text.offset(text.position(std::clamp(offset, line.begin, line.end)));
  };
  const TextOffset begin = aligned(range.begin - std::min(range.begin, excerpt_reach));
  const TextOffset end = aligned(range.begin + (2 * excerpt_reach));
  const auto shown = [&](TextOffset from, TextOffset to) {
    return printable(absl::StrReplaceAll(text.slice({from, std::max(from, to)}), {{"\t", "  "}}));
  };
  const auto width = [](const std::string& piece) {
    return std::ranges::count_if(piece, [](char c) { return !is_utf8_continuation(c); });
  };
  const std::string before = (begin > line.begin ? "…" : "") + shown(begin, std::min(range.begin, end));
  const std::string carets(std::max<size_t>(width(shown(range.begin, std::min(range.end, end))), 1), '^');
  return fmt::format("{:>5} | {}{}{}\n      | {}{}\n", number + 1, before, shown(range.begin, end),
                     end < line.end ? "…" : "", std::string(width(before), ' '), coloured(carets, severity));
}

/// Spells a diagnostic for a terminal, with an excerpt of its line.
std::string report_text(const std::string& file, const Text& text, const Diagnostic& diagnostic,
                        TextRange range, std::string_view message) {
  return fitted(fmt::format("{}: {}: {} [{}]", place(file, text, range.begin),
                            coloured(level_of(diagnostic.severity).name, diagnostic.severity), message,
                            diagnostic.code.name)) +
         "\n" + excerpt(text, range, diagnostic.severity);
}

void reject_host(const std::string& file) {
  if (host_of_name(file)) throw Error("only `check` reads the ONNX text in a Python or C++ file");
}

}  // namespace

const Snapshot* keep_snapshot(std::shared_ptr<const Snapshot> snapshot) {
  static auto* const kept = new std::vector<std::shared_ptr<const Snapshot>>();
  return kept->emplace_back(std::move(snapshot)).get();
}

const Snapshot* keep_snapshot(Source source) {
  const AnalysisOptions options{.registry = sound_project_of(source.model.path)->registry};
  return keep_snapshot(std::make_shared<Snapshot>(std::move(source), options));
}

Bindings parse_bindings(const Strings& dims) {
  Bindings bindings;
  for (const std::string& dim : dims) {
    const size_t sign = dim.rfind('=');
    std::int64_t size = 0;
    if (sign == std::string::npos || !absl::SimpleAtoi(dim.substr(sign + 1), &size) || size < 0) {
      throw Error("--dim takes a name and a size, as batch=1, not {}", quote(dim));
    }
    bindings[dim.substr(0, sign)] = size;
  }
  return bindings;
}

const Snapshot* open_snapshot(const ModelArguments& arguments) {
  const Bindings bindings = parse_bindings(arguments.dims);
  Source source = read_source(arguments.file, arguments.base);
  if (source.errors.empty()) set_defaults(source.model, read_settings(arguments.settings, source.model));
  const Snapshot& snapshot = *keep_snapshot(std::make_shared<Snapshot>(
      std::move(source),
      AnalysisOptions{.bindings = bindings, .registry = sound_project_of(arguments.file)->registry}));
  if (snapshot.has_syntax_errors()) reject_host(arguments.file);
  require_symbols(snapshot.inference(), bindings);
  return &snapshot;
}

std::string values_like(const Snapshot& snapshot, const std::string& name) {
  constexpr size_t most_listed = 20;
  std::vector<SearchResult> found = search(snapshot, name);
  std::erase_if(found, std::mem_fn(&SearchResult::is_function));
  Suggestion suggestion(name);
  for (const Value& value : snapshot.index().values()) {
    if (value.name != name) suggestion.consider(value.name);
  }
  if (found.empty()) return suggestion.question();
  std::string text =
      suggestion.name().empty() ? "; these match it:" : suggestion.question() + " These match it:";
  for (const SearchResult& each : found | std::views::take(most_listed))
    text += "\n" + fitted(fmt::format("  {}: {}", each.label, printable(each.detail)));
  return found.size() > most_listed ? text + "\n  …" : text;
}

std::vector<const Value*> values_named(const Snapshot& snapshot, const Strings& names) {
  const Index& index = snapshot.index();
  std::vector<const Value*> chosen;
  for (const Scope& scope : index.scopes()) {
    if (names.empty()) chosen.insert(chosen.end(), scope.values.begin(), scope.values.end());
  }
  for (const std::string& name : names) {
    const size_t before = chosen.size();
    for (const Scope& scope : index.scopes()) {
      if (const auto found = scope.names.find(name); found != scope.names.end())
        chosen.push_back(found->second);
    }
    if (chosen.size() > before) continue;
    throw Error("the model has no value {}{}", quote(name), values_like(snapshot, name));
  }
  return chosen;
}

bool find_file_among(std::string& file, std::initializer_list<Strings*> lists) {
  for (Strings* list : lists) {
    if (!file.empty() || list->size() < 2 ||
        (list->back() != "-" && !format_of_name(list->back()) && !is_present(list->back())))
      continue;
    file = list->back();
    list->pop_back();
  }
  return !file.empty();
}

std::string_view flags_for(Remedy remedy) {
  constexpr std::array flags{"",
                             " (--input or --shape)",
                             " (--inputs)",
                             " (--runtime)",
                             " (--image-mean and --image-std, or --image-max)",
                             " (--dim or --shape)",
                             " (--connect OUTPUT=INPUT)"};
  return flags.at(static_cast<size_t>(remedy));
}

std::string fitted(std::string_view line) {
  constexpr size_t widest = 200;
  constexpr size_t wrapped_width = 160;
  const auto has = [&](std::string_view sign) { return absl::StrContains(line, sign); };
  const bool has_formula =
      std::ranges::any_of(std::array{" // ", " % ", " + ", " - ", "*", "min(", "max("}, has);
  // A short formula in a long message is not the cause, and tools read such a message as one line.
  constexpr std::ptrdiff_t fewest_signs = 3;
  const bool has_long_formula = has_formula && std::ranges::count_if(line, [](char c) {
                                                 return c == '*' || c == '+' || c == '(' || c == '%';
                                               }) >= fewest_signs;
  return line.size() > widest && has_long_formula ? wrapped(line, wrapped_width, "    ") : std::string(line);
}

void write_output(std::string_view text) {
  if (!write_standard_output(text)) {
    // A reader that has seen enough, such as `head`, is no fault.
    if (errno == EPIPE) end_process(0);
    throw Error("cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

std::string message_text(const std::string& file, Severity severity, std::string_view message) {
  return fmt::format("{}: {}: {}\n", file.empty() ? "onnx-lsp" : printable(file),
                     coloured(level_of(severity).name, severity), message);
}

void print_message(const std::string& file, Severity severity, std::string_view message) {
  fmt::print(stderr, "{}", message_text(file, severity, message));
}

std::vector<const Diagnostic*> sorted_diagnostics(const Snapshot& snapshot, Severity least) {
  std::vector<const Diagnostic*> found;
  for (const Diagnostic& each : snapshot.diagnostics()) {
    if (each.severity <= least) found.push_back(&each);
  }
  std::ranges::stable_sort(found, {}, [&](const Diagnostic* each) { return snapshot.locate(*each).begin; });
  return found;
}

Dim python_symbol(const Dim& symbol) {
  return Dim::symbol(fmt::format("sizes[{}]", python_repr(symbol.text())), 0);
}

Json node_json(const Node& node) {
  return {{"node", node.position}, {"name", node.proto->name()}, {"op", node.proto->op_type()}};
}

Json diagnostic_json(const std::string& file, const Snapshot& snapshot, const Diagnostic& diagnostic) {
  const TextRange range = snapshot.locate(diagnostic);
  const Position begin = snapshot.text().position(range.begin);
  const Position end = snapshot.text().position(range.end);
  Json related = Json::array();
  for (const Related& each : diagnostic.related) {
    const Position at = snapshot.text().position(snapshot.locate(each).begin);
    related.push_back({{"line", at.line + 1}, {"column", at.column + 1}, {"message", each.message}});
  }
  return {{"file", file},
          {"line", begin.line + 1},
          {"column", begin.column + 1},
          {"end_line", end.line + 1},
          {"end_column", end.column + 1},
          {"severity", level_of(diagnostic.severity).name},
          {"code", diagnostic.code.name},
          {"message", message_of(snapshot, diagnostic)},
          {"related", std::move(related)}};
}

std::string diagnostic_text(const std::string& file, const Snapshot& snapshot, const Diagnostic& diagnostic) {
  const Text& text = snapshot.text();
  std::string report =
      report_text(file, text, diagnostic, snapshot.locate(diagnostic), message_of(snapshot, diagnostic));
  for (const Related& related : diagnostic.related)
    report += fitted(fmt::format("      = line {}: {}", text.line_of(snapshot.locate(related).begin) + 1,
                                 related.message)) +
              "\n";
  return report;
}

Exit print_diagnostics(const std::string& file, const Snapshot& snapshot, Severity least) {
  Exit exit = Exit::Fine;
  for (const Diagnostic* each : sorted_diagnostics(snapshot, least)) {
    if (each->severity == Severity::Error) exit = Exit::Faults;
    fmt::print(stderr, "{}", diagnostic_text(file, snapshot, *each));
  }
  return exit;
}

bool print_syntax_errors(const std::string& file, const Source& source) {
  if (source.errors.empty()) return false;
  reject_host(file);
  std::vector<Diagnostic> errors = source.errors;
  std::ranges::stable_sort(errors, {},
                           [](const Diagnostic& each) { return each.range.value_or(TextRange()).begin; });
  for (const Diagnostic& each : errors)
    fmt::print(stderr, "{}",
               report_text(file, *source.text, each, each.range.value_or(TextRange()), each.message));
  return true;
}

}  // namespace onnx_lsp
