// The operators of classical machine learning, most of them in the domain ai.onnx.ml.

#include <algorithm>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/operators/catalog.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// How many elements the list attributes of these names have together.
std::int64_t length_of(const NodeFacts& node, std::initializer_list<std::string_view> names) {
  std::int64_t length = 0;
  for (const auto name : names) {
    if (const auto* list = node.attribute(name)) length += list->ints_size() + list->strings_size();
  }
  return length;
}

/// A vector of features is one row.
Dim rows(const NodeFacts& node) { return node.input(0).shape && node.rank(0) == 1 ? 1 : node.dim(0, 0); }

/// A machine with support vectors and no probabilities gives a score for each pair of classes.
std::int64_t score_count(const NodeFacts& node, std::int64_t classes) {
  const auto* probabilities = node.attribute("prob_a");
  const bool has_vectors =
      std::ranges::any_of(node.integers("vectors_per_class"), [](auto count) { return count > 0; });
  const bool is_pairwise = has_vectors && (probabilities == nullptr || probabilities->floats().empty());
  return is_pairwise && classes > 2 ? classes * (classes - 1) / 2 : classes;
}

void classifier(NodeFacts& node) {
  const std::int64_t strings = length_of(node, {"classlabels_strings"});
  const std::int64_t classes = strings + length_of(node, {"classlabels_ints", "classlabels_int64s"});
  node.set_dtype(0, strings > 0 ? TensorProto::STRING : TensorProto::INT64);
  node.set_shape(0, {rows(node)});
  node.set_shape(1, {rows(node), classes < 2 ? Dim() : score_count(node, classes)});
}

void array_feature_extractor(NodeFacts& node) {
  const Dims x = node.shape(0, 1);
  node.set_shape(0,
                 (x.size() == 1 ? Dims{1} : slice_dims(x, 0, x.size() - 1)) + Dims{product(node.shape(1))});
}

void feature_vectorizer(NodeFacts& node) {
  Dim width = 0;
  for (const std::int64_t each : node.integers("inputdimensions")) width = width + each;
  node.set_shape(0, {rows(node), width});
}

void tf_idf(NodeFacts& node) {
  const Integers indexes = node.integers("ngram_indexes");
  Dims shape = node.shape(0, 1, 2);
  shape.back() = indexes.empty() ? Dim() : Dim(std::ranges::max(indexes)) + 1;
  node.set_shape(0, std::move(shape));
}

/// The new last axis is as long as the text that has the most tokens.
void tokenizer(NodeFacts& node) {
  node.set_dtype(0, TensorProto::STRING);
  node.set_shape(0, node.shape(0, 1, 2) + Dims{node.new_symbol("num_tokens")});
}

const AttributeProto& attribute_or_empty(const NodeProto& node, std::string_view name) {
  const auto* found = find_attribute(node.attribute(), name);
  return found != nullptr ? *found : AttributeProto::default_instance();
}

/// Counts the elements that these attributes have together, as lists or as tensors.
std::int64_t stored_count(const NodeProto& node, std::initializer_list<std::string_view> names) {
  std::int64_t count = 0;
  for (const auto name : names) {
    const auto& attribute = attribute_or_empty(node, name);
    count += attribute.has_t() ? std::min<std::int64_t>(element_count(attribute.t()).value_or(0), INT_MAX)
                               : list_length(attribute);
  }
  return count;
}

struct Count {
  std::int64_t number;
  std::string_view one;
  std::string_view many;
};

/// Spells the counts that are not 0.
std::string counts_text(std::initializer_list<Count> counts) {
  std::vector<std::string> pieces;
  for (const auto& [number, one, many] : counts) {
    if (number > 0) pieces.push_back(fmt::format("{} {}", number_text(number), number == 1 ? one : many));
  }
  return fmt::to_string(fmt::join(pieces, ", "));
}

Count class_count(const NodeProto& node) {
  return {stored_count(node, {"classlabels_strings", "classlabels_ints", "classlabels_int64s"}), "class",
          "classes"};
}

/// The older ensembles list their leaves among their nodes, and TreeEnsemble lists them apart.
std::string tree_holdings(const NodeProto& node) {
  const auto& ids = attribute_or_empty(node, "nodes_treeids").ints();
  const auto& modes = attribute_or_empty(node, "nodes_modes").strings();
  const std::int64_t listed_leaves = std::ranges::count(modes, "LEAF");
  const std::int64_t splits =
      modes.empty() ? stored_count(node, {"nodes_trueleafs"}) : modes.size() - listed_leaves;
  return counts_text({{std::ssize(absl::flat_hash_set<std::int64_t>(ids.begin(), ids.end())) +
                           stored_count(node, {"tree_roots"}),
                       "tree", "trees"},
                      {splits, "split", "splits"},
                      {listed_leaves + stored_count(node, {"leaf_targetids"}), "leaf", "leaves"},
                      class_count(node)});
}

std::string vocabulary_holdings(const NodeProto& node) {
  const bool is_paired = node.op_type() == "CategoryMapper";
  return counts_text(
      {{stored_count(node, {"string_vocabulary", "int64_vocabulary"}), "word", "words"},
       {stored_count(node, {"ngram_indexes"}), "word or n-gram", "words and n-grams"},
       {stored_count(node, {"cats_strings", is_paired ? "" : "cats_int64s"}), "category", "categories"},
       {stored_count(node, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor", "classes_strings"}),
        "key", "keys"}});
}

std::string machine_holdings(const NodeProto& node) {
  std::int64_t vectors = std::min<std::int64_t>(attribute_or_empty(node, "n_supports").i(), INT_MAX);
  for (const std::int64_t each : attribute_or_empty(node, "vectors_per_class").ints())
    vectors += std::clamp<std::int64_t>(each, 0, INT_MAX);
  return counts_text({{vectors, "support vector", "support vectors"},
                      {stored_count(node, {"coefficients"}), "coefficient", "coefficients"},
                      class_count(node)});
}

void check_tf_idf(NodeFacts& node) {
  require_attribute(node, "min_gram_length", 1, INT_MAX);
  require_attribute(node, "max_gram_length", node.integer("min_gram_length"), INT_MAX);
  require_attribute(node, "max_skip_count", 0, INT64_MAX);
}

void tree_targets(NodeFacts& node) {
  node.set_shape(0, {rows(node), node.attribute("n_targets") != nullptr ? node.integer("n_targets") : Dim()});
}

}  // namespace

Operators classical_operators() {
  using enum Family;
  using enum Trait;
  return {
      {.names = "Binarizer Imputer Scaler", .domain = ml, .shape = same_shape},
      {.names = "CategoryMapper LabelEncoder",
       .domain = ml,
       .shape = same_shape,
       .holdings = vocabulary_holdings},
      {.names = "Normalizer",
       .domain = ml,
       .family = Normalization,
       .shape = same_shape,
       .choices = {{"norm", "MAX L1 L2"}}},
      {.names = "LinearClassifier SVMClassifier",
       .domain = ml,
       .shape = classifier,
       .macs = uncounted_macs,
       .holdings = machine_holdings},
      {.names = "TreeEnsembleClassifier",
       .domain = ml,
       .traits = {Magnifying},
       .shape = classifier,
       .holdings = tree_holdings,
       .successor = "TreeEnsemble"},
      {.names = "LinearRegressor",
       .domain = ml,
       .shape = [](NodeFacts& node) { node.set_shape(0, {rows(node), node.integer("targets")}); },
       .macs = uncounted_macs,
       .holdings = machine_holdings},
      {.names = "SVMRegressor",
       .domain = ml,
       .shape = [](NodeFacts& node) { node.set_shape(0, {rows(node), 1}); },
       .macs = uncounted_macs,
       .holdings = machine_holdings},
      {.names = "TreeEnsemble",
       .domain = ml,
       .traits = {Magnifying},
       .shape = tree_targets,
       .holdings = tree_holdings},
      {.names = "TreeEnsembleRegressor",
       .domain = ml,
       .traits = {Magnifying},
       .shape = tree_targets,
       .holdings = tree_holdings,
       .successor = "TreeEnsemble"},
      {.names = "OneHotEncoder",
       .domain = ml,
       .shape =
           [](NodeFacts& node) {
             node.set_shape(0, node.shape(0) + Dims{length_of(node, {"cats_int64s", "cats_strings"})});
           },
       .holdings = vocabulary_holdings},
      {.names = "DictVectorizer",
       .domain = ml,
       .shape =
           [](NodeFacts& node) {
             node.set_shape(0, {1, length_of(node, {"int64_vocabulary", "string_vocabulary"})});
           },
       .holdings = vocabulary_holdings},
      {.names = "ArrayFeatureExtractor",
       .domain = ml,
       .check = [](NodeFacts& node) { require_elements(node, 1, 0, node.dim(0, -1) - 1); },
       .shape = array_feature_extractor},
      {.names = "FeatureVectorizer", .domain = ml, .shape = feature_vectorizer},
      {.names = "TfIdfVectorizer",
       .check = check_tf_idf,
       .shape = tf_idf,
       .holdings = vocabulary_holdings,
       .choices = {{"mode", "TF IDF TFIDF"}}},
      {.names = "Tokenizer",
       .domain = microsoft,
       .signature = from_runtime("Splits strings into tokens."),
       .shape = tokenizer},
      {.names = "ZipMap", .domain = ml},
      {.names = "CastMap", .domain = ml, .family = Quantization},
  };
}

}  // namespace onnx_lsp
