#include "onnx_lsp/shapes/memo.h"
#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {
namespace {

/// No two of its nodes are alike.
constexpr std::string_view first_version = R"(<ir_version: 10, opset_import: ["" : 21, "other" : 1]>
  g (float[n, 4] x, float[1, 2, w] signal, float[3, 2, 5] kernel) => () {
    a = Relu (x)
    b = Transpose (a)
    c = Neg (b)
    d = Abs (c)
    e = Sigmoid (x)
    s = Shape (signal)
    lost = other.Mystery (x)
    cast = Cast <to = 1> (lost)
    after = Tanh (cast)
  })";

class Versions : public testing::Test {
 protected:
  /// The model with one replacement, as the next version of a document.
  const Snapshot& edit(std::string_view from = "", std::string_view to = "") {
    const auto text = std::make_shared<Text>(absl::StrReplaceAll(first_version, {{from, to}}));
    return versions_.emplace_back(parse_source(text, Format::Text), AnalysisOptions{.memo = &memo_});
  }
  size_t applied(std::string_view from = "", std::string_view to = "") {
    return edit(from, to).inference().applied;
  }
  static const Facts& facts(const Snapshot& snapshot, std::string_view name) {
    return snapshot.facts(*snapshot.index().main().find(name));
  }

 private:
  Memo memo_;
  std::deque<Snapshot> versions_;
};

TEST_F(Versions, InferOnlyWhatAnEditReaches) {
  EXPECT_EQ(applied(), 8);
  EXPECT_EQ(applied(), 0);
  EXPECT_EQ(applied("Relu", "Exp"), 1);
  EXPECT_EQ(applied("Transpose", "Identity"), 3);
  EXPECT_EQ(applied("[n, 4]", "[n, 5]"), 5);
  EXPECT_EQ(applied(), 0);
}

TEST_F(Versions, TypingOnInABrokenLineReachesNothingMore) {
  edit();
  EXPECT_EQ(applied("Transpose (a)", "Tr (a)"), 2);
  EXPECT_EQ(applied("Transpose (a)", "Tra (a)"), 0);
}

TEST_F(Versions, ARecalledUnknownBlamesANodeOfItsOwnVersion) {
  edit();
  const Snapshot& next = edit("a = Relu (x)", "first = Relu (x)  a = Relu (x)");
  EXPECT_EQ(next.inference().applied, 0);
  EXPECT_EQ(facts(next, "after").cause, next.index().main().find("lost")->producer);
}

TEST_F(Versions, WhatOneLearnsOfASymbolStaysInIt) {
  const auto is_wide = [](const Snapshot& snapshot) {
    return at_most(5, facts(snapshot, "s").contents->back());
  };
  const Snapshot& before = edit();
  const Snapshot& with_window = edit("after = Tanh (cast)", "y = Conv (signal, kernel)");
  const Snapshot& again = edit("after = Tanh (cast)", "y = Conv (signal, kernel)");
  const Snapshot& after = edit();
  EXPECT_FALSE(is_wide(before));
  EXPECT_TRUE(is_wide(with_window));
  EXPECT_TRUE(is_wide(again));
  EXPECT_FALSE(is_wide(after));
}

TEST_F(Versions, WhatNoneUsesIsDropped) {
  edit();
  for (int size = 5; size < 800; ++size) EXPECT_EQ(applied("[n, 4]", fmt::format("[n, {}]", size)), 5);
  EXPECT_EQ(applied(), 5);
}

}  // namespace

}  // namespace onnx_lsp
