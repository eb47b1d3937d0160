// The libFuzzer targets. ONNX_LSP_FUZZ_TARGET chooses one.
#include <absl/strings/match.h>

#include <cstdlib>

#include "lsp/protocol/transport.h"
#include "lsp/server.h"
#include "onnx_lsp/ide/edit/formatting.h"
#include "onnx_lsp/ide/hover.h"
#include "onnx_lsp/ide/outline.h"
#include "onnx_lsp/ide/rule_texts.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/report/picture.h"
#include "onnx_lsp/report/summary.h"
#include "onnx_lsp/rules/builtin.h"
#include "onnx_lsp/rules/replacement.h"
#include "onnx_lsp/shapes/memo.h"
#include "onnx_lsp/snapshot/embedded.h"
#include "onnx_lsp/storage/binary.h"

namespace onnx_lsp {
namespace {

void use_all_of(Source source) {
  const Snapshot snapshot(std::move(source));
  print_view(snapshot.index(), snapshot.inference());
  print_text(snapshot.model());
  outline(snapshot);
  summary_page(Summary(snapshot), true, 3);
  picture_dot(draw(snapshot, {}));
  for (const Diagnostic& each : snapshot.diagnostics())
    hover(snapshot, snapshot.locate(each).begin, {[](TextOffset) { return ""; }});
}

void binary(std::string_view input) {
  Bytes bytes = Bytes::of_string(std::string(input));
  Source source;
  source.model = read_binary(bytes, "model.onnx");
  std::ignore = Encoding(source.model);
  use_all_of(std::move(source));
}

template <Format Dialect>
void text(std::string_view input) {
  const auto content = std::make_shared<Text>(std::string(input));
  use_all_of(parse_source(content, Dialect));
  if (Dialect == Format::Text) find_literals(input, input.size() % 2 == 0 ? Host::Python : Host::Cpp);
  formatted(content, Dialect);
}

/// A text gives the same after other versions, here with a line left out or doubled, as it does by itself.
void versions(std::string_view input) {
  const auto seen = [](std::string text, Memo* memo) {
    const Snapshot snapshot(parse_source(std::make_shared<Text>(std::move(text)), Format::Text),
                            {.memo = memo});
    std::string all;
    const auto add_cause = [&](const Node* node) {
      all += node != nullptr ? std::to_string(node->id) + " " : "- ";
    };
    for (const Facts& facts : snapshot.inference().facts) {
      all += describe(facts) + contents_text(facts).value_or("");
      add_cause(facts.cause);
      for_each_dim(facts, [&](const Dim& dim) { add_cause(dim.cause()); });
    }
    for (const Diagnostic& each : snapshot.diagnostics()) all += each.message;
    return all;
  };
  const size_t begin = std::min(input.find('\n', input.size() / 2), input.size());
  const size_t end = std::min(input.find('\n', begin + 1), input.size());
  const std::string whole(input);
  Memo memo;
  seen(input.size() % 2 == 0 ? whole.substr(0, begin) + whole.substr(end)
                             : whole.substr(0, end) + whole.substr(begin),
       &memo);
  if (seen(whole, &memo) != seen(whole, nullptr)) std::abort();
}

/// The input is a text of rules, which are tried on a small model.
void rules(std::string_view input) {
  static const Snapshot model(parse_source(std::make_shared<Text>(R"(<ir_version: 10, opset_import: ["" : 21]>
    g (float[n, 4] x, float[4] w) => (y) <float two = {2}, int64[1] last = {-1}> {
      p = Pow (x, two) m = ReduceMean (p, last) a = Add (m, two) r = Sqrt (a) d = Div (x, r) v = Mul (w, d)
      s = Sigmoid (v) g = Mul (v, s) h, i = Split <axis = 1, num_outputs = 2> (g) y = Transpose (i) })"),
                                           Format::Text));
  const RuleSet set{std::string(input), &built_in_rules(BuiltIn::Layers)};
  const auto middle = static_cast<TextOffset>(input.size() / 2);
  hover_in_rules(set, middle);
  complete_in_rules(set, middle);
  Subject subject(model.index(), model.inference());
  for (const auto& rule : set.rules) {
    for (const RuleMatch& match : find_matches(subject, *rule).all) {
      std::string obstacle;
      if (rule->replacement != nullptr) replacement_for(subject, match, Vocabularies::Runtime, obstacle);
    }
  }
}

/// What is printed of a formula must read back with the same value.
void dimension(std::string_view input) {
  const auto find = [](std::string_view name) { return Dim::symbol(std::string(name)); };
  const auto at_seven = [](const Dim& dim) { return dim.substitute([](const Dim&) { return 7; }).integer(); };
  const Dim dim =
      parse_dim(input, [&](std::string_view name) { return name.size() == 1 ? find(name) : Dim(); });
  const auto again = at_seven(parse_dim(dim.text(), find));
  if (at_seven(dim) && again && again != at_seven(dim)) std::abort();
}

/// The input is a client's bytes, or if it starts with a brace, its messages, one a line.
void protocol(std::string_view input) {
  // These would write files, or watch a process.
  for (const auto* word : {"onnx/save", "onnx/extract", "processId", "\\u00", "\\/"}) {
    if (absl::StrContains(input, word)) return;
  }
  std::string bytes(input.starts_with('{') ? "" : input);
  for (size_t at = 0; input.starts_with('{') && at < input.size();) {
    const std::string_view line = input.substr(at, input.find('\n', at) - at);
    bytes += fmt::format("Content-Length: {}\r\n\r\n{}", line.size(), line);
    at += line.size() + 1;
  }
  std::string_view rest = bytes;
  const auto read = [&](std::span<char> buffer) {
    const size_t size = rest.copy(buffer.data(), buffer.size());
    rest.remove_prefix(size);
    return size;
  };
  serve_to_the_end({read, [](std::string_view) {}});
}

}  // namespace
}  // namespace onnx_lsp

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace onnx_lsp;
  static const auto target = std::map<std::string, void (*)(std::string_view)>{
      {"binary", binary},     {"text", text<Format::Text>}, {"display", text<Format::Display>},
      {"versions", versions}, {"dimension", dimension},     {"protocol", protocol},
      {"rules", rules}}.at(std::getenv("ONNX_LSP_FUZZ_TARGET"));
  try {
    target({data, size});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
