// A text is half typed most of the time.
#include <gtest/gtest.h>
#include <cstdlib>
#include "lsp/features/handlers.h"
#include "onnx_lsp/support/error.h"

namespace onnx_lsp {
namespace {

/// The rest are about the whole text.
bool is_at_cursor(std::string_view method) {
  return std::ranges::none_of(
      std::array{"Symbol", "symbol", "folding", "formatting", "Lens", "summary", "dimensions"},
      [&](const char* word) { return method.find(word) != std::string_view::npos; });
}

/// Enough for any request.
Json params_at(const Text& text, TextOffset cursor) {
  const Position at = text.position(cursor);
  const Json position{{"line", at.line}, {"character", at.column}};
  const Json range{{"start", position}, {"end", position}};
  return {{"position", position},
          {"positions", {position}},
          {"range", range},
          {"item", {{"selectionRange", range}}},
          {"pattern", "Add(x, y) | Mul(x, Relu(y))"},
          {"newName", "z"},
          {"query", "a"}};
}

class Prefixes : public testing::TestWithParam<const char*> {
 protected:
  void ask_at(const Snapshot& snapshot, TextOffset cursor) {
    const Json params = params_at(snapshot.text(), cursor);
    const Request request{snapshot, uri_, params, client_};
    for (const Handler& handler : handlers_) {
      if (cursor != snapshot.text().size() && !is_at_cursor(handler.method)) continue;
      try {
        const Json found = answer(handler, request);
        ++answered_;
        if (handler.method != "textDocument/hover" || found.is_null()) continue;
        ASSERT_TRUE(read_range(snapshot.text(), found["range"]).touches(request.cursor()));
      } catch (const Error&) {
        ++refused_;
      } catch (const std::exception& error) {
        FAIL() << handler.method << " at " << cursor << " of " << snapshot.text().size() << ": "
               << error.what();
      }
    }
  }

  const std::vector<Handler> handlers_ = all_handlers();
  const std::string uri_ = "untitled:a";
  const Client client_{.markdown_hovers = true,
                       .markdown_completions = true,
                       .markdown_signatures = true,
                       .definition_links = true,
                       .label_offsets = true,
                       .nested_symbols = true,
                       .snippets = true};
  size_t answered_ = 0;
  size_t refused_ = 0;
};

/// A sample of the places, always with each prefix's end. ONNX_LSP_EVERYWHERE=1 takes them all.
TEST_P(Prefixes, AnswerEveryRequestAtEveryPosition) {
  Bytes bytes = Bytes::of_file(GetParam());
  const std::string whole(bytes.read(0, bytes.size()));
  const bool is_everywhere = std::getenv("ONNX_LSP_EVERYWHERE") != nullptr;
  const size_t prefix_step = std::getenv("ONNX_LSP_SANITIZED") != nullptr && !is_everywhere ? 29 : 1;
  const auto cursor_step = static_cast<int>(is_everywhere ? 1 : whole.size() / 4);
  const Format dialect = format_of_name(GetParam()).value();
  for (size_t end = 0; end <= whole.size() && !HasFailure(); end += prefix_step) {
    const Snapshot snapshot(parse_source(std::make_shared<Text>(whole.substr(0, end)), dialect));
    for (auto cursor = static_cast<int>(end); cursor >= 0; cursor -= cursor_step) ask_at(snapshot, cursor);
  }
  EXPECT_GT(answered_, 5 * refused_);
  RecordProperty("requests", std::to_string(answered_ + refused_));
}

INSTANTIATE_TEST_SUITE_P(Of, Prefixes,
                         testing::Values("examples/control_flow.onnxtxt",
                                         "tests/samples/control_flow.onnxir"));

}  // namespace

}  // namespace onnx_lsp
