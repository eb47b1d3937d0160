#include <gtest/gtest.h>

#include "onnx_lsp/editing/fixes/fixes.h"
#include "onnx_lsp/editing/nodes.h"
#include "onnx_lsp/ide/edit/actions.h"
#include "onnx_lsp/storage/new_weights.h"

namespace onnx_lsp {
namespace {

Draft::State state_of(const std::string& graph) {
  const std::string text = R"(<ir_version: 10, opset_import: ["" : 21]> )" + graph;
  return {parse_source(std::make_shared<Text>(text), Format::Text).model};
}

std::string operators_in(const Draft& draft) {
  std::string names;
  for (const Node& node : draft.index().nodes()) names += node.proto->op_type() + " ";
  return names;
}

TEST(Draft, ImportsTheDomainOfANewNode) {
  Draft draft(state_of("g (float[n] x) => (y) { y = Relu (x) }"), {});
  draft.become(*draft.index().main().nodes[0], "com.microsoft.QuickGelu", {"x"});
  ASSERT_TRUE(draft.commit());
  EXPECT_EQ(imported_version(draft.model().proto().opset_import(), "com.microsoft"), 1);
  EXPECT_EQ(describe(draft.facts(draft.index().main().find("y"))), "FLOAT [n]");
}

TEST(Draft, ForgetsARuleThatMeetsAnEarlierEdit) {
  Draft draft(state_of("g (float[n] x) => (y) { a = Relu (x) y = Neg (a) }"), {});
  const Node& first = *draft.index().main().nodes[0];
  const Node& second = *draft.index().main().nodes[1];
  const auto change = [&](const Node& node, const char* op) {
    draft.change(node).set_op_type(op);
    return true;
  };
  EXPECT_TRUE(draft.try_rule(first, [&] { return change(first, "Tanh"); }));
  EXPECT_FALSE(draft.try_rule(first, [&] { return change(first, "Sin"); }));
  EXPECT_FALSE(draft.try_rule(second, [&] { return change(second, "Abs") && change(first, "Sin"); }));
  draft.commit();
  EXPECT_EQ(operators_in(draft), "Tanh Neg ");
}

TEST(Draft, RunsOnlyTheRulesThatACommitReaches) {
  Draft draft(state_of(R"(g (float[n, m] x, float[k, 4] w) => (y) {
    p = MatMul (x, w)  a = Relu (p)  b = Sigmoid (a)  c = Transpose (b)  y = Neg (c) })"),
              {});
  EXPECT_EQ(draft.inference().applied, 5);
  draft.change(*draft.index().main().nodes[2]).set_op_type("Tanh");
  draft.commit();
  // The MatMul runs again for its condition on the sizes, which the facts alone do not hold.
  EXPECT_EQ(draft.inference().applied, 2);
  EXPECT_EQ(draft.inference().conditions.size(), 1);
}

TEST(QuickFixes, RemoveFromAModelWhatTheyRemoveFromItsText) {
  const auto snapshot = [](Source source) {
    return std::make_unique<const Snapshot>(std::move(source), AnalysisOptions{});
  };
  const auto before = snapshot(parse_source(std::make_shared<Text>(R"(
    <ir_version: 10, opset_import: ["" : 21, "local" : 1]>
    g (float[2] x, float[2] idle) => (float[2] y) <float[1] w = {1}, float[2] dead> {
      dead = Add (x, w)
      y = Relu (x)
    }
    <domain: "local", opset_import: ["" : 21]>
    Uncalled (a) => (b) { b = Neg (a) })"),
                                            Format::Text));
  FixFinder finder(*before);
  ChangeSet all;
  for (const Diagnostic& fault : before->diagnostics()) {
    for (Fix& fix : finder.fixes_of(fault)) ASSERT_TRUE(all.merge(std::move(fix.changes)));
  }
  const auto of_model = with_changed_model(*before, all);
  EXPECT_EQ(of_model->diagnostics().size(), 0);
  EXPECT_EQ(of_model->model().proto().graph().input_size(), 1);
  EXPECT_EQ(of_model->model().proto().DebugString(),
            with_changed_text(*before, all)->model().proto().DebugString());
}

TEST(Draft, KeepsALargeNewWeightOnTheDisk) {
  Draft draft(state_of("g (uint8[100000] x) => (y) { y = Identity (x) }"), {});
  onnx::TensorProto tensor;
  tensor.set_data_type(onnx::TensorProto::UINT8);
  tensor.add_dims(100'000);
  tensor.set_raw_data(std::string(100'000, 'w'));
  draft.become(*draft.index().main().nodes[0], "Add", {"x", draft.add_constant("w", tensor)});
  draft.commit();
  EXPECT_TRUE(is_new_weight(draft.model().proto().graph().initializer(0)));
  EXPECT_LT(draft.model().proto().ByteSizeLong(), 1000);
  EXPECT_EQ(draft.constant(draft.index().main().find("w")).value().raw_data(), tensor.raw_data());
  const std::filesystem::path file = draft.model().new_weights;
  draft.restore(state_of("g () => () {}"));
  EXPECT_FALSE(std::filesystem::exists(file));
}

}  // namespace
}  // namespace onnx_lsp
