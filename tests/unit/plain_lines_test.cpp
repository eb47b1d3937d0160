#include "onnx_lsp/syntax/onnx_text/plain_lines.h"

#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "onnx_lsp/print/text.h"
#include "onnx_lsp/snapshot/source.h"
#include "onnx_lsp/syntax/parser.h"

namespace onnx_lsp {
namespace {

/// It has each form that is plain.
constexpr std::string_view sample = R"(<ir_version: 10, opset_import: ["" : 21]>
g (float x) => (y) <
  float first,
  float[2, n, ?, "a b", -1] declared,
  int64[] "a \" quote",
  float[3] w = {1, -2.5e-3,
      3.E+4},
  string[2] words = {"a", "b"},
  bfloat16[0] none = {},
  float[8] far = ["location": "w.bin", offset: "0"],
  uint8	tabbed	=	{7},
  float[1] one_more_than_it_takes_to_make_this_run_long_enough = {0},
  float[1] margin = {0},
  float last
> {
  first = Relu (x)
  [label] a, "b c" = some.domain.Op:overload <i = 1, f: float = 0.5, s = "é", "quoted" = [1, 2]> (x, , "y",)
  ["/a/b"] c=Constant<value=int64[1]{2}>()
  d = Constant <value = float named = {1.5}, other: tensor = float[2] = ["location": "w"]> ()
  e = float <list: strings = ["a", "b"], none: ints = [], alpha: float = @alpha> (
    a,
    c
  )
  f = Op <
    long = [1,
      2]
  > (e)
  margin = Relu (x)
}
)";

struct Reading {
  SyntaxEntries entries;
  /// How many bytes tree-sitter was spared. It is 0 if any cutout did not fit.
  size_t spared = 0;
};

Reading read(std::string_view text, bool cuts_lines) {
  std::vector<Cutout> cutouts;
  if (cuts_lines) cut_plain_lines(text, {0, static_cast<TextOffset>(text.size())}, cutouts);
  const Abridged rest(text, cutouts);
  std::vector<size_t> misfits;
  const Parsed parsed = run_parser(rest.text(), Vocabulary::of(Format::Text));
  SyntaxEntries entries =
      rest.list(ts_tree_root_node(parsed.tree.get()), Vocabulary::of(Format::Text), misfits);
  return {std::move(entries), misfits.empty() ? text.size() - rest.text().size() : 0};
}

/// Compares the two ways to read a text, and gives how many bytes were read as plain lines.
size_t compare(std::string_view text) {
  const auto [found, spared] = read(text, true);
  const SyntaxEntries expected = read(text, false).entries;
  if (spared == 0) return 0;
  EXPECT_EQ(found.front().has_error, expected.front().has_error) << text;
  if (expected.front().has_error) return 0;
  // An entry's size differs if anything in it does, so the last difference says the most.
  const auto own = std::ranges::mismatch(found | std::views::reverse, expected | std::views::reverse).in1;
  EXPECT_TRUE(found == expected) << "at " << text.substr(own != found.rend() ? own->range.begin : 0, 200);
  return spared;
}

TEST(PlainLines, AreReadAsTheGrammarReadsThem) {
  const auto between = [](std::string_view first, std::string_view end) {
    return sample.find(end) - sample.find(first);
  };
  EXPECT_EQ(compare(sample),
            between("  float[2, n", "  float[1] margin") + between("  [label]", "  margin = Relu"));
  EXPECT_GT(compare(absl::StrReplaceAll(sample, {{"\n", "\r\n"}})), sample.size() / 2);
}

TEST(PlainLines, AreMostOfAnExportedModel) {
  for (const char* name : {"bert_int8", "llama_dynamo", "llama_fused", "lstm_script", "unet_script"}) {
    const std::string text = print_text(read_source(fmt::format("tests/corpus/{}.onnx", name)).model);
    EXPECT_GT(compare(text), text.size() * 3 / 4) << name;
  }
}

TEST(PlainLines, AreReadAsTheGrammarReadsThemAfterRandomTypos) {
  constexpr auto keys = std::to_array<std::string_view>(
      {"",  "",  " ", "\n", "\r",  ",",   "=",     "(",   ")",       "<",  ">",
       "[", "]", "{", "}",  "\"",  "#",   "\\",    "?",   "@",       ":",  ".",
       "-", "1", "e", "x",  "inf", "nan", "float", "seq", " float ", "=>", "..."});
  const int count = std::getenv("ONNX_LSP_EVERYWHERE") != nullptr ? 200'000 : 3000;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must be repeatable
  int valid = 0;
  for (int step = 0; step < count && !HasFailure(); ++step) {
    std::string text(sample);
    for (int typo = 0; typo <= step % 2; ++typo) {
      const size_t at = random() % text.size();
      const size_t length = random() % 3;
      text.replace(at, length, keys[random() % keys.size()]);
    }
    valid += compare(text) > 0 ? 1 : 0;
  }
  EXPECT_GT(valid, count / 20);
}

}  // namespace
}  // namespace onnx_lsp
