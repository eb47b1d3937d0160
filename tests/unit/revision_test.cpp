#include "onnx_lsp/snapshot/revision.h"

#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <random>

#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/shapes/memo.h"

namespace onnx_lsp {
namespace {

constexpr std::string_view model = R"(<ir_version: 10, opset_import: ["" : 21, "local" : 1]>
g (float[n, 4] x, float[1, 2, w] signal, float[3, 2, 5] kernel, bool c, int64 count) => (y, s, p, z, float[n, 4] l)
<float[1] half = {0.5}, float[n, 4] b, float[3] s2, float[1, 3, "w - 4"] wide, int64[9] aa> {
  a = Relu (x)
  [sum] b = Add (a, x)
  t = Transpose <perm = [1, 0]> (b)
  early = MaxPool <kernel_shape = [1]> (signal)
  wide = Conv (signal, kernel)
  p = MaxPool <kernel_shape = [1], strides = [1]> (early)
  s = Shape (t)
  s2 = Add (s, s)
  found = NonZero (a)
  one = Constant <value_int = 1> ()
  lost = local.Mystery (x)
  cast = Cast <to = 1> (lost)
  after = Tanh (cast)
  f1 = local.F <alpha = 0.5> (a, x)
  f2 = local.F <alpha = 0.1> (x, f1)
  y = local.G (f2, wide)
  z = If (c) <then_branch = yes () => (yes) {
    inner = Mul (a, b)
    yes = Neg (inner)
  }, else_branch = no () => (no) {
    called = local.F <alpha = 0.3> (t, half)
    no = Abs (called)
  }>
  l = Loop (count, c, x) <body = body (int64 i, bool go, carried) => (again, next) {
    again = Identity (go)
    more = Add (carried, a)
    picked = NonZero (more)
    next = Sigmoid (more)
  }>
}
<domain: "local", opset_import: ["" : 21]>
F <alpha> (x, a) => (y) {
  b = Sub (x, a)
  t = LeakyRelu <alpha: float = @alpha> (b)
  y = Exp (t)
}
<domain: "local", opset_import: ["" : 21, "local" : 1]>
G (x, a) => (y) {
  b = local.F <alpha = 0.2> (x, x)
  t = Neg (a)
  y = Relu (b)
}
)";

std::string spelt(TextRange range) { return fmt::format(" {}-{}", range.begin, range.end); }

/// Spells what a snapshot knows, a line for each thing.
class Spelling {
 public:
  explicit Spelling(const Snapshot& snapshot) : snapshot_(snapshot), index_(snapshot.index()) {}

  /// Spells what follows from the model, whatever its text.
  Spelling& analysis() {
    lines.push_back(snapshot_.model().proto().SerializeAsString());
    for (const Value& value : index_.values()) add(value);
    for (const Node& node : index_.nodes()) {
      start(fmt::format("{} {} {} {}", node.id, node.label(), fmt::ptr(node.schema), node.opset.value_or(0)));
      add_ids(std::array{node.callee, node.scope});
      add_ids(node.inputs);
      add_ids(node.outputs);
      if (snapshot_.inference().limits.contains(&node)) lines.back() += " limited";
    }
    for (const Scope& scope : index_.scopes()) {
      start(fmt::format("{} names", scope.names.size()));
      add_ids(scope.callers);
      add_ids(scope.nodes);
      add_ids(scope.values);
      add_ids(scope.outputs);
    }
    for (const auto& [name, node] : snapshot_.inference().data_symbols) start(name).add_ids(std::array{node});
    for (const Diagnostic& each : snapshot_.diagnostics()) {
      start(fmt::format("{} {} {}", static_cast<int>(each.severity), each.message, each.suggestion))
          .add(each.part);
      for (const Related& related : each.related) start(related.message).add(related.part);
    }
    return *this;
  }

  Spelling& places() {
    lines.push_back(snapshot_.text().str());
    for (const Node& node : index_.nodes()) start(spelt(snapshot_.locate(Part{node.proto})));
    for (const auto marks : {snapshot_.map().tokens(), snapshot_.map().extents()}) {
      for (const auto& [part, range] : marks) start(spelt(range)).add(part);
    }
    for (const Diagnostic& each : snapshot_.diagnostics()) start(spelt(snapshot_.locate(each)));
    return *this;
  }

  std::vector<std::string> lines;

 private:
  Spelling& start(std::string line) {
    lines.push_back(std::move(line));
    return *this;
  }

  void add_ids(const auto& items) {
    for (const auto* each : items) lines.back() += each != nullptr ? fmt::format(" {}", each->id) : " -";
    lines.back() += ";";
  }

  void add(const Part& part) {
    lines.back() += fmt::format(" {} {}", static_cast<int>(part.role), part.index);
    add_ids(std::array{index_.node_at(part)});
    add_ids(std::array{index_.value_of(part)});
  }

  void add(const Value& value) {
    const Inference& inference = snapshot_.inference();
    const Facts& facts = inference.of(value);
    start(fmt::format("{} {} {} {} {} {} {} {}", value.id, value.name, value.position, value.is_output,
                      describe(facts), contents_text(facts).value_or(""),
                      static_cast<bool>(inference.is_as_declared[value.row]),
                      inference.misdeclared.contains(&value)));
    add_ids(std::array{value.producer, facts.cause});
    add_ids(std::array{value.redefines, value.scope->find(value.name)});
    for_each_dim(facts, [&](const Dim& dim) {
      add_ids(std::array{dim.cause()});
      for (const Dim& symbol : dim.symbols()) lines.back() += fmt::format(" >={}", as_atom(symbol)->least);
    });
    for (const Use& use : value.uses) lines.back() += fmt::format(" use {}:{}", use.node->id, use.input);
    for (const auto& [scope, position] : value.returns)
      lines.back() += fmt::format(" out {}:{}", scope->id, position);
    for (const auto* each : value.declarations) lines.back() += each->SerializeAsString();
  }

  const Snapshot& snapshot_;
  const Index& index_;
};

std::vector<std::string> all_of(const Snapshot& snapshot) {
  return Spelling(snapshot).analysis().places().lines;
}

void expect_same(const std::vector<std::string>& found, const std::vector<std::string>& expected) {
  for (size_t at = 0; at < std::min(found.size(), expected.size()); ++at) ASSERT_EQ(found[at], expected[at]);
  ASSERT_EQ(found.size(), expected.size());
}

/// The recovery from a syntax error may differ in a long text. The analysis of what is recovered may not.
void expect_as_if_fresh(const Snapshot& snapshot) {
  Source fresh = parse_source(std::make_shared<Text>(snapshot.text().str()), Format::Text);
  ASSERT_EQ(snapshot.has_syntax_errors(), !fresh.errors.empty());
  if (fresh.errors.empty() || snapshot.text().size() < long_text)
    return expect_same(all_of(snapshot), all_of(Snapshot(std::move(fresh))));
  fresh.model = snapshot.model().copy();
  fresh.errors = snapshot.source().errors;
  expect_same(Spelling(snapshot).analysis().lines, Spelling(Snapshot(std::move(fresh))).analysis().lines);
}

/// How much of the last snapshot an edit has made again.
enum class Remade : std::uint8_t { WhatItReaches, TheInference, Everything };

/// The versions of one document, as the server makes them.
class Revisions : public testing::Test {
 protected:
  void open(std::string_view content) { build(std::make_shared<Text>(std::string(content))); }

  Remade edit(TextRange range, std::string_view replacement) {
    const std::array edits{TextEdit{range, std::string(replacement)}};
    const auto text = std::make_shared<Text>(last->text().edited(edits));
    TextChange change;
    change.add(range, replacement.size());
    const std::uint64_t run = memo_.run();
    if (auto revised = revise(last, text, change, {.memo = &memo_}, kept_)) {
      last = std::move(revised);
      return memo_.run() == run ? Remade::WhatItReaches : Remade::TheInference;
    }
    build(text);
    return Remade::Everything;
  }

  /// Replaces the first of some words, and compares the result with a fresh open.
  Remade replace(std::string_view from, std::string_view to) {
    const auto begin = static_cast<TextOffset>(last->text().str().find(from));
    const Remade remade = edit({begin, static_cast<TextOffset>(begin + from.size())}, to);
    expect_as_if_fresh(*last);
    return remade;
  }

  /// Makes a random edit to a random node, and mostly takes it back.
  void edit_at_random(std::mt19937& random) {
    const auto [range, replacement] = random_edit(random);
    const std::string before(last->text().slice(range));
    const bool had_errors = last->has_syntax_errors();
    ++counts[edit(range, replacement)];
    ASSERT_NO_FATAL_FAILURE(expect_as_if_fresh(*last)) << before << " to " << replacement;
    const bool may_stay = !last->has_syntax_errors() || (!had_errors && !last->broken_stretches().empty());
    if (may_stay && random() % 6 == 0) return;
    ++counts[edit({range.begin, static_cast<TextOffset>(range.begin + replacement.size())}, before)];
    ASSERT_NO_FATAL_FAILURE(expect_as_if_fresh(*last)) << replacement << " back to " << before;
  }

  /// Types some words after others, a character at a time. Returns the most nodes that a key has had
  /// inferred.
  size_t type_after(std::string_view start, std::string_view words) {
    auto at = static_cast<TextOffset>(last->text().str().find(start) + start.size());
    size_t most = 0;
    for (const char key : words) {
      EXPECT_EQ(edit({at, at}, {&key, 1}), Remade::WhatItReaches) << key;
      expect_as_if_fresh(*last);
      most = std::max(most, last->inference().visited);
      ++at;
    }
    return most;
  }

  std::shared_ptr<const Snapshot> last;
  std::map<Remade, int> counts;

 private:
  TextEdit random_edit(std::mt19937& random) const {
    static constexpr auto operators = std::to_array<std::string_view>(
        {"Add",      "Sub",    "Mul",       "Div",     "Max",     "Equal",   "Relu",    "Neg",
         "Identity", "Shape",  "Transpose", "Flatten", "Squeeze", "Softmax", "NonZero", "AveragePool",
         "Reshape",  "Expand", "MatMul",    "local.F", "local.G", "Ad",      "Ad(",     "Constant"});
    static constexpr auto numbers = std::to_array<std::string_view>(
        {"0", "1", "7", "-1", "[1]", "[3]", "0.5", "int64[1] {3}", "int64[2] {3}", "@alpha"});
    static constexpr auto keys = std::to_array<std::string_view>(
        {"", "", "\n", " ", "a", ",", "=", "(", ")", "<", ">", "[", "]", "{", "}", "\"", "#", "[sum] "});
    const auto pick = [&](const auto& list) -> const auto& { return list[random() % list.size()]; };
    const auto quoted = [](std::string_view name) { return fmt::format("\"{}\"", name); };
    const Node& node = pick(last->index().nodes());
    const Scope& scope = *node.scope;
    const auto name = [&] {
      const Scope& from = random() % 4 == 0 ? scope.root() : scope;
      return random() % 8 == 0 || from.values.empty() ? "aa" : quoted(pick(from.values)->name);
    };
    const auto range_of = [&](const Node& each) { return last->locate(Part{each.proto}); };
    const TextRange whole = range_of(node);
    const TextRange start{whole.begin, whole.begin};
    const auto inside = static_cast<TextOffset>(whole.begin + (random() % (whole.end - whole.begin + 1)));
    switch (random() % 12) {
      case 0:
      case 1: return {last->locate(Part{node.proto, Role::Input, static_cast<int>(random() % 2)}), name()};
      case 2:
        if (node.proto->attribute().empty() || !node.bodies.empty()) break;
        return {last->locate(Part{&node.proto->attribute(0), Role::Data}), std::string(pick(numbers))};
      case 3: return {last->locate(Part{node.proto, Role::Output}), random() % 2 == 0 ? "aa" : name()};
      case 4: return {whole, ""};
      case 5: return {start, fmt::format("new{} = {} ({})\n  ", random() % 4, pick(operators), name())};
      case 6: return {start, fmt::format("{}\n  ", last->text().slice(range_of(*pick(scope.nodes))))};
      case 7: {
        if (&node == scope.nodes.back()) break;
        const TextRange next = range_of(*scope.nodes[node.position + 1]);
        return {{whole.begin, next.end},
                fmt::format("{}\n  {}", last->text().slice(next), last->text().slice(whole))};
      }
      case 8: return {{inside, inside + 1}, std::string(pick(keys))};
      case 9: return {{inside, whole.end}, ""};
      default: break;
    }
    return {last->locate(Part{node.proto, Role::Operator}), std::string(pick(operators))};
  }

  void build(std::shared_ptr<const Text> text) {
    last = std::make_shared<Snapshot>(parse_source(std::move(text), Format::Text, {.kept = &kept_}),
                                      AnalysisOptions{.memo = &memo_});
  }

  Memo memo_;
  KeptLines kept_;
};

/// The model with enough functions after it that its lines are kept between versions.
std::string long_model() {
  std::string text(model);
  for (int count = 0; count < 12; ++count) {
    text += fmt::format(
        "<domain: \"local\", opset_import: [\"\" : 21]>\nH{} (x) => (y) {{\n  y = Floor (x)\n", count);
    text += fmt::format("  # {}\n}}\n", std::string(count < 6 ? 12'000 : 1, '-'));
  }
  return absl::StrReplaceAll(text, {{"  a = Relu (x)\n", "  a = Relu (x)\n  h = local.H8 (x)\n"}});
}

/// A chain of nodes in the main graph, in a function, in a branch and in a loop. Beside each chain is a node
/// `side`, which nothing of it depends on.
std::vector<std::string> chains() {
  std::string chain = "v0 = Relu (x)\n";
  for (int at = 1; at <= 1000; ++at)
    chain += fmt::format("v{} = Neg (v{})  # {}\n{}", at, at - 1, std::string(50, '-'),
                         at == 500 ? "side = Abs (x)\n" : "");
  chain += "r = Add (v1000, side)\n";
  const std::string start =
      "<ir_version: 10, opset_import: [\"\" : 21, \"local\" : 1]>\n"
      "g (float[n, 4] x, bool c, int64 count) => (y) {\n";
  return {start + chain + "y = Exp (r)\n}",
          start + "y = local.F (x)\n}\n<domain: \"local\", opset_import: [\"\" : 21]>\nF (x) => (r) {\n" +
              chain + "}",
          start +
              "y = If (c) <else_branch = no () => (no) { no = Abs (x) }, then_branch = yes () => (r) {\n" +
              chain + "}>\n}",
          start +
              "k, y = Loop (count, c, x) <body = body (int64 i, bool go, carried) => (again, next, r) {\n"
              "again = Identity (go)\nnext = Neg (carried)\n" +
              chain + "}>\n}"};
}

TEST_F(Revisions, InferOnlyWhatTheyReachInEveryScope) {
  // A node is inferred once for each call or pass, and a loop makes a few passes.
  constexpr size_t few = 20;
  for (const std::string& text : chains()) {
    open(text);
    EXPECT_GT(last->inference().visited, 1000);
    for (const auto& [from, to] : {std::pair("v7 = Neg", "v7 = Erf"),
                                   {"v8 = Neg (v7)", "v8 = Neg (v3)"},
                                   {"side = Abs (x)", "side = Transpose (x)"},
                                   {"side = Transpose (x)", "aside = Abs (x)"},
                                   {"aside = Abs (x)", "one = Abs (x)\nside = Neg (one)"},
                                   {"one = Abs (x)\nside = Neg (one)", "side = Ab(x"},
                                   {"Ab(x", "Abs (x)"}}) {
      EXPECT_EQ(replace(from, to), Remade::WhatItReaches) << to;
      EXPECT_LT(last->inference().visited, few) << to;
    }
    EXPECT_LT(type_after("side = Abs (x)", "\nnew = Softmax <axis = 1> (side)"), few);
    EXPECT_FALSE(last->has_syntax_errors());
  }
}

TEST_F(Revisions, KeepEachBrokenLineUntilItIsMended) {
  open(chains().front());
  const auto lines_at_fault = [&] {
    std::vector<std::uint32_t> lines;
    for (const Diagnostic& each : last->diagnostics()) {
      if (each.severity == Severity::Error) lines.push_back(last->text().line_of(last->locate(each).begin));
    }
    return lines;
  };
  using Lines = std::vector<std::uint32_t>;
  replace("v20 = Neg (v19)", "v20 = Neg (v19");
  replace("v10 = Neg (v9)", "\n\nv10 = Neg (v9");
  EXPECT_EQ(lines_at_fault(), (Lines{14, 24}));
  EXPECT_EQ(replace("(v19 ", "(v19) "), Remade::WhatItReaches);
  EXPECT_EQ(lines_at_fault(), Lines{14});
  // The bracket on the next line is in no node, and still mends this one.
  EXPECT_EQ(replace("\nv11 =", "\n)\nv11 ="), Remade::WhatItReaches);
  EXPECT_EQ(lines_at_fault(), Lines{});
}

TEST_F(Revisions, FindTheFaultsThatAFreshOpenFinds) {
  for (const auto& [from, to] : {std::pair("local.G (f2", "Add (f2"),
                                 {"Add (a, x)", "Add (a, nowhere)"},
                                 {"Tanh (cast)", "Tanh (f1)"},
                                 {"cast = Cast", "[sum] cast = Cast"},
                                 {"cast = Cast", "aa = Cast"},
                                 {"Tanh", "Cosine"},
                                 {"value_int = 1", "value = int64[2] {1}"},
                                 {"@alpha", "@beta"}}) {
    open(model);
    const size_t before = last->diagnostics().size();
    EXPECT_EQ(replace(from, to), Remade::WhatItReaches) << to;
    EXPECT_EQ(replace(to, from), Remade::WhatItReaches) << to;
    EXPECT_EQ(last->diagnostics().size(), before);
  }
}

TEST_F(Revisions, FollowTheNamesOfNodes) {
  open(model);
  for (const auto& [from, to, repeats] : {std::tuple("cast = Cast", "[one] cast = Cast", 0),
                                          {"after = Tanh", "[one] after = Tanh", 1},
                                          {"[one] cast", "[two] cast", 0},
                                          {"[sum] b", "[one] b", 1},
                                          {"[one] after", "[sum] after", 0},
                                          {"[two] cast", "cast", 0},
                                          {"inner = Mul", "[sum] inner = Mul", 0},
                                          {"s = Shape", "[two] s = Shape", 0}}) {
    EXPECT_EQ(replace(from, to), Remade::WhatItReaches) << to;
    EXPECT_EQ(std::ranges::count(last->diagnostics(), codes::duplicate_node_name, &Diagnostic::code), repeats)
        << to;
  }
}

TEST_F(Revisions, InferEverythingWhereAllLaterNodesMayDiffer) {
  for (const auto& [from, to] : {std::pair("Conv (signal, kernel)", "Relu (signal)"),
                                 {"NonZero (a)", "Relu (a)"},
                                 {"Tanh (cast)", "NonZero (a)"},
                                 {"Neg (a)", "local.G (a)"}}) {
    open(model);
    EXPECT_EQ(replace(from, to), Remade::TheInference) << to;
  }
}

TEST_F(Revisions, ANodeDoesNotSeeWhatLaterOnesShowOfASymbol) {
  // The Conv shows that the signal has five elements or more, and only after it is the slice sure to have
  // four.
  open(R"(<ir_version: 10, opset_import: ["" : 9]>
    g (float[1, 2, w] signal, float[3, 2, 5] kernel, float[1, 2, 4] four) => (before, wide, after) {
      before = Slice <axes = [1], starts = [0], ends = [4]> (signal)
      wide = Conv (signal, kernel)
      after = Slice <axes = [2], starts = [0], ends = [4]> (signal)
    })");
  replace("axes = [1]", "axes = [2]");
  EXPECT_EQ(replace("ends = [4]", "ends =  [4]"), Remade::WhatItReaches);
  const auto shape = [&](std::string_view name) {
    return describe(last->facts(*last->index().main().find(name)));
  };
  EXPECT_NE(shape("before"), shape("after"));
}

TEST_F(Revisions, ReachABodyThatItsOperatorHasNotComeTo) {
  open(R"(<ir_version: 10, opset_import: ["" : 21]>
    g (float x, bool c) => (y) {
      k = Identity (x)
      y = If (k) <then_branch = t () => (a) { a = Neg (x) }, else_branch = e () => (b, d) { b = Abs (x) d = Neg (x) }>
    })");
  EXPECT_EQ(replace("Identity (x)", "Identity (c)"), Remade::WhatItReaches);
  EXPECT_EQ(replace("Abs", "Shape"), Remade::WhatItReaches);
}

TEST_F(Revisions, KeepRedefinitionsInOrder) {
  open("g (float x) => (a, b) {\n a = Abs (x)\n b = Abs (x)\n a = Neg (x)\n b = Exp (x)\n}");
  EXPECT_EQ(replace("a = Neg (x)\n b = Exp", "b = Exp (x)\n a = Neg"), Remade::WhatItReaches);
}

TEST_F(Revisions, LeaveToTheParserWhatIsMoreThanASplice) {
  for (const auto& [from, to] : {std::pair("a = Relu", "b = Relu"),
                                 {"inner = Mul", "t = Mul"},
                                 {"Relu (x)", "Relu (x"},
                                 {"Relu (x)", "Relu (x) } h () => () {"},
                                 {"Relu (x)", "If (c) <then_branch = b () => (x) { }>"},
                                 {"If (c)", "If (x)"},
                                 {"[n, 4]", "[n, 5]"}}) {
    open(model);
    EXPECT_EQ(replace(from, to), Remade::Everything) << to;
  }
}

TEST_F(Revisions, LeaveAloneWhatAnotherHolderReads) {
  open(long_model());
  const auto held = last;
  const auto before = all_of(*held);
  EXPECT_EQ(replace("Relu", "Elu"), Remade::Everything);
  const auto begin =
      static_cast<TextOffset>(last->text().str().find("Floor", last->text().str().find("H8 (x) =>")));
  EXPECT_EQ(edit({begin, begin + 5}, "Ceil"), Remade::Everything);
  EXPECT_EQ(all_of(*held), before);
}

TEST_F(Revisions, AreNotSharedWithAVersionThatLacksThem) {
  open(long_model());
  const auto begin =
      static_cast<TextOffset>(last->text().str().find("Floor", last->text().str().find("H8 (x) =>")));
  EXPECT_EQ(edit({begin, begin + 5}, "Ceil"), Remade::WhatItReaches);
  const auto held = last;
  EXPECT_EQ(edit({begin, begin + 4}, "Floor"), Remade::Everything);
  expect_as_if_fresh(*last);
}

TEST_F(Revisions, KeepTheValueOfAFreshOpenAfterRandomEdits) {
  const int rounds = std::getenv("ONNX_LSP_EVERYWHERE") != nullptr ? 40 : 1;
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must be repeatable
  const auto text_of = [](const char* path) { return print_text(read_source(path).model); };
  const std::vector<std::pair<std::string, int>> samples{{std::string(model), 400},
                                                         {long_model(), 200},
                                                         {text_of("tests/corpus/llama_script.onnx"), 30},
                                                         {text_of("tests/corpus/unet_dynamo.onnx"), 30}};
  for (const auto& [text, edits] : samples) {
    for (int step = 0; step < rounds * edits; ++step) {
      if (step % 25 == 0) open(text);
      ASSERT_NO_FATAL_FAILURE(edit_at_random(random)) << "step " << step;
    }
  }
  for (const Remade each : {Remade::WhatItReaches, Remade::TheInference, Remade::Everything})
    EXPECT_GT(counts[each], 20);
}

}  // namespace
}  // namespace onnx_lsp
