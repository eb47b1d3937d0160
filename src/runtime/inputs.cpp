#include "onnx_lsp/runtime/inputs.h"

#include <random>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/ir_versions.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/operators/formulas/polynomial.h"
#include "onnx_lsp/runtime/redeclaring.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"

namespace onnx_lsp {
namespace {

using Shape = std::vector<std::int64_t>;

/// A dimension that nothing settles gets the valid size that is nearest to this, and a batch gets 1.
constexpr std::int64_t usual_size = 32;
/// No input is made up that has more bytes than this.
constexpr std::uint64_t largest_made_up = UINT64_C(4) << 30;
constexpr size_t most_inputs_listed = 12;

bool is_required(const Value& input) {
  return input.initializer == nullptr && input.sparse_initializer == nullptr;
}

/// Fills a tensor of a dtype that has under 8 bits, in which every pattern of bits is a finite number.
std::string make_up_bits(std::uint64_t seed, TensorProto& tensor) {
  std::string& data = *tensor.mutable_raw_data();
  data.resize(std::min<std::uint64_t>(byte_size(tensor).value_or(0), SIZE_MAX));
  std::ranges::generate(data,
                        [random = std::mt19937_64(seed)]() mutable { return static_cast<char>(random()); });
  return "random numbers";
}

class FeedFinder {
 public:
  FeedFinder(const Snapshot& snapshot, const RunRequest& request, RunResults& results)
      : snapshot_(snapshot),
        request_(request),
        results_(results),
        required_(required_inputs(snapshot.index())) {}

  /// Without `makes_elements`, a made-up input gets only its dtype and its shape.
  Feeds run(bool makes_elements) {
    if (!request_.inputs_path.empty()) read_all(request_.inputs_path);
    for (const GivenValue& each : request_.inputs) read_one(each);
    for (const auto& [name, shape] : request_.shapes) shapes_[&named(name)] = shape;
    for (const auto& [input, tensor] : given_)
      shapes_[input].assign(tensor.dims().begin(), tensor.dims().end());
    guess_ranks();
    if (!settle_formulas()) settle_sizes();
    note_overruled_sizes();
    Feeds feeds;
    for (const Value* input : snapshot_.index().main().inputs) {
      if (const auto given = given_.find(input); given != given_.end()) {
        feeds.emplace_back(input, std::move(given->second));
      } else if (is_made_up(input)) {
        TensorProto& tensor = feeds.emplace_back(input, outline(*input)).second;
        if (makes_elements) fill(*input, tensor);
      }
      if (const auto source = origins_.find(input); source != origins_.end())
        results_.given.push_back(source->second);
    }
    for (const auto& [input, tensor] : feeds) note_undeclared_shape(*input, tensor);
    return feeds;
  }

 private:
  [[nodiscard]] bool is_made_up(const Value* input) const {
    return fills_.contains(input) ||
           (input != nullptr && is_required(*input) && snapshot_.facts(*input).kind != Kind::Optional);
  }

  /// Gives the model whose declarations the sizes follow, and an input as that model has it.
  [[nodiscard]] const Snapshot& sized() const { return redeclared_ ? *redeclared_ : snapshot_; }
  [[nodiscard]] const Value& sized(const Value& input) const {
    return *sized().index().main().inputs[input.position];
  }

  [[nodiscard]] const Value* find(std::string_view name) const {
    const Value* found = snapshot_.index().main().find(name);
    return found != nullptr && found->origin == Origin::Input ? found : nullptr;
  }

  [[nodiscard]] const Value& named(std::string_view name) const {
    if (const Value* found = find(name)) return *found;
    Suggestion suggestion(name);
    std::vector<std::string> names;
    for (const Value* each : required_) {
      suggestion.consider(each->name);
      if (names.size() < most_inputs_listed)
        names.push_back(fmt::format("{} {}", quote(each->name), describe(snapshot_.facts(*each))));
    }
    throw Error("the model has no input {}{} {} {}{}", quote(name),
                suggestion.name().empty() ? ";" : suggestion.question(),
                suggestion.name().empty() ? "it takes" : "It takes",
                names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")),
                required_.size() > names.size() ? ", …" : "");
  }

  [[nodiscard]] const Facts& expected(const Value& input) const {
    if (input.initializer != nullptr && lists_weights_as_inputs(snapshot_.model().proto()))
      throw Error("{} is a weight, and before IR version 4 a run cannot be given another", quote(input.name));
    const Facts& facts = sized().facts(sized(input));
    const Facts& inside = facts.kind == Kind::Optional && facts.element ? *facts.element : facts;
    if (inside.kind != Kind::Tensor || inside.dtype == 0)
      throw Error("the input {} is {}, and a run can be fed only tensors of a known dtype", quote(input.name),
                  describe(facts));
    return inside;
  }

  void give(const Value& input, TensorProto tensor, const fs::path& file) {
    origins_[&input] = {static_cast<int>(input.id), true, file.string(), tensor.data_type()};
    if (const int dtype = expected(input).dtype; tensor.data_type() != dtype) {
      const std::string type = array_type(tensor);
      const bool is_rounded = is_float(tensor.data_type()) && is_float(dtype) &&
                              bit_width(dtype) <= bit_width(tensor.data_type());
      try {
        tensor = converted_safely(tensor, dtype);
      } catch (const Error& error) {
        throw Error("the input {} must be {}, not {}: {}", quote(input.name), describe(expected(input)), type,
                    error.what());
      }
      results_.notes.push_back(fmt::format("the input {} was given as {}, and was {} to {}",
                                           quote(input.name), type, is_rounded ? "rounded" : "converted",
                                           dtype_name(dtype)));
    }
    given_[&input] = std::move(tensor);
  }

  void read_one(const GivenValue& given) {
    const auto& [name, text, is_file] = given;
    const Value& input = named(name);
    if (is_file) return give(input, read_array(text), text);
    const Facts& facts = expected(input);
    TensorProto literal;
    try {
      literal = parse_literal(text, facts.dtype);
    } catch (const Error& error) {
      throw Error("the input {} is {}, and {} is neither a file nor such a literal: {}", quote(input.name),
                  describe(facts), quote(text), error.what());
    }
    given_.erase(&input);
    origins_[&input] = {static_cast<int>(input.id), false, text, facts.dtype};
    // One element fills an input of any shape.
    if (literal.dims().empty() && facts.shape != Dims()) return void(fills_[&input] = std::move(literal));
    given_[&input] = std::move(literal);
  }

  /// Gives an array to the input of its name. One that has none, or NumPy's `arr_0`, goes by its position.
  void give_by_name(TensorProto tensor, size_t position, const fs::path& file) {
    const bool is_unnamed = find(tensor.name()) == nullptr &&
                            (tensor.name().empty() || tensor.name() == fmt::format("arr_{}", position));
    if (is_unnamed && position >= required_.size())
      throw Error("the model takes {}, and more are given", count_of(required_.size(), "input"));
    const Value& input = is_unnamed ? *required_[position] : named(tensor.name());
    give(input, std::move(tensor), file);
  }

  void read_all(const fs::path& path) {
    if (is_folder(path))
      return read_folder(is_folder(path / "test_data_set_0") ? path / "test_data_set_0" : path);
    if (!holds_arrays(path)) return give_by_name(read_array(path), 0, path);
    size_t position = 0;
    std::vector<std::string> skipped;
    const auto is_input = [&](std::string_view name) {
      if (find(name) != nullptr || (position < required_.size() && name == fmt::format("arr_{}", position)))
        return true;
      // One file may hold both the inputs and the values that are expected of them.
      if (snapshot_.index().main().find(name) == nullptr) skipped.emplace_back(name);
      return false;
    };
    read_arrays(path, is_input,
                [&](TensorProto tensor) { give_by_name(std::move(tensor), position++, path); });
    if (skipped.empty()) return;
    // A file of which nothing is used is a mistake, and the message for an unknown name says what is needed.
    if (position == 0) std::ignore = named(skipped.front());
    results_.notes.push_back(fmt::format("these arrays in {} name no input, and were skipped: {}",
                                         quote(path.filename().string()), some_names(skipped)));
  }

  void read_folder(const fs::path& folder) {
    size_t position = 0;
    for (fs::path file; !is_absent(file = folder / fmt::format("input_{}.pb", position)); ++position) {
      // The file of a sequence would read as a broken tensor, so the input's type is checked first.
      if (position < required_.size()) std::ignore = expected(*required_[position]);
      if (position >= required_.size() || snapshot_.facts(*required_[position]).kind != Kind::Optional) {
        give_by_name(read_array(file), position, file);
      } else if (auto content = read_optional_array(file)) {
        give(*required_[position], std::move(*content), file);
      }
    }
    ArrayFolder arrays(folder);
    for (const Value* input : snapshot_.index().main().inputs) {
      const fs::path file = input != nullptr ? arrays.next_file(input->name) : "";
      if (is_file(file)) give(*input, read_array(file), file);
    }
    if (given_.empty() && position == 0)
      throw Error("the folder {} has no input_0.pb, and no .npy file that is named after an input",
                  quote(folder.string()));
  }

  void bind(const std::string& symbol, std::int64_t size, const std::string& source) {
    if (results_.sizes.try_emplace(symbol, size).second) sources_[symbol] = source;
  }

  /// Takes the size of a dimension's one open symbol from a real size, where the symbol is only added to the
  /// rest.
  void solve(const Dim& dim, std::int64_t size, const Value& input) {
    const Dim open = dim.substitute([&](const Dim& symbol) {
      return size_at(symbol, results_.sizes) ? Dim(*size_at(symbol, results_.sizes)) : symbol;
    });
    const std::vector<Dim> symbols = open.symbols();
    if (symbols.size() != 1) return;
    const auto [scale, rest] = factor_out(open, *as_atom(symbols.front()));
    const auto found =
        scale.integer() ? exact_div(size - rest, scale).value_or(Dim()).integer() : std::nullopt;
    if (found && *found >= 0) bind(symbols.front().text(), *found, quote(input.name));
  }

  void for_each_given_size(const std::function<void(const Dim&, std::int64_t, const Value&)>& visit) const {
    for (const Value* input : snapshot_.index().main().inputs) {
      const auto shape = shapes_.find(input);
      const auto& declared = shape != shapes_.end() ? expected(*input).shape : std::nullopt;
      if (!declared) continue;
      if (declared->size() != shape->second.size()) refuse_shape(*input, "");
      for (size_t axis = 0; axis < declared->size(); ++axis)
        visit((*declared)[axis], shape->second[axis], *input);
    }
  }

  [[noreturn]] void refuse_shape(const Value& input, const std::string& reason) const {
    throw Error("the input {} must be {}, not {}{}", quote(input.name), describe(expected(input)),
                array_type(expected(input).dtype, shapes_.at(&input)), reason);
  }

  void settle_sizes() {
    const auto solve_all = [&] {
      // A second pass settles a formula whose other symbols come later.
      for (int pass = 0; pass < 2; ++pass) for_each_given_size(std::bind_front(&FeedFinder::solve, this));
    };
    solve_all();
    // A bound size is taken only where the given shapes leave its symbol open.
    for (const auto& [name, size] : request_.dims) {
      bind(name, size, "its binding");
      solve_all();
    }
    for_each_given_size([&](const Dim& dim, std::int64_t size, const Value& input) {
      if (size_at(dim, results_.sizes).value_or(size) == size) return;
      std::vector<std::string> reasons;
      for (const Dim& symbol : dim.symbols())
        reasons.push_back(fmt::format("{} is {} from {}", printable(symbol.text()),
                                      results_.sizes.at(symbol.text()), sources_.at(symbol.text())));
      refuse_shape(input, reasons.empty() ? "" : fmt::format("; {}", fmt::join(reasons, ", ")));
    });
    const ValidSizes valid(sized().index(),
                           {.bindings = results_.sizes, .registry = snapshot_.shared_registry()});
    results_.sizes.merge(valid.choose(1, usual_size));
  }

  /// Settles the sizes of a model that names an axis by a formula. The formula is kept if the model is sound
  /// so, and is dropped if that makes it sound, or if the given shapes contradict it. Returns false, having
  /// changed nothing, if neither applies.
  bool settle_formulas() {
    if (!has_formula_axis(sized())) return false;
    const auto asked = std::pair(results_.sizes, sources_);
    bool is_contradicted = false;
    try {
      settle_sizes();
      if (is_sound_at(sized(), results_.sizes)) return true;
    } catch (const Error&) {
      is_contradicted = true;
    }
    std::tie(results_.sizes, sources_) = asked;
    auto declared = std::exchange(redeclared_, with_free_axes(sized()));
    settle_sizes();
    if (is_contradicted || is_sound_at(sized(), results_.sizes)) return true;
    std::tie(results_.sizes, sources_) = asked;
    redeclared_ = std::move(declared);
    return false;
  }

  void note_overruled_sizes() {
    for (const auto& [name, bound] : request_.dims) {
      if (const std::int64_t size = results_.sizes.at(name); size != bound)
        results_.notes.push_back(
            fmt::format("the dimension {} is {}, as {} has it, and not {} as it is bound", quote(name), size,
                        sources_.at(name), bound));
    }
  }

  void guess_ranks() {
    std::vector<const Value*> unranked;
    std::ranges::copy_if(snapshot_.index().main().inputs, std::back_inserter(unranked),
                         [&](const Value* input) {
                           return is_made_up(input) && !shapes_.contains(input) && !expected(*input).shape &&
                                  snapshot_.facts(*input).kind == Kind::Tensor;
                         });
    if (!unranked.empty()) redeclared_ = with_guessed_ranks(snapshot_, unranked);
  }

  void note_undeclared_shape(const Value& input, const TensorProto& tensor) {
    const Facts& declared = snapshot_.facts(input);
    const auto fits = [&](const Dim& dim, std::int64_t size) {
      return size_at(dim, results_.sizes).value_or(size) == size;
    };
    if (!redeclared_ || (declared.shape ? std::ranges::equal(*declared.shape, tensor.dims(), fits)
                                        : shapes_.contains(&input)))
      return;
    results_.notes.push_back(fmt::format(
        "the input {} is {}, {}", quote(input.name), array_type(tensor),
        declared.shape ? "though it is declared as " + describe(declared) : "since it declares no rank"));
  }

  /// Gives the dtype and the shape of an input that is made up or filled. Throws `Error` if it cannot be.
  [[nodiscard]] TensorProto outline(const Value& input) const {
    const Facts& facts = expected(input);
    TensorProto tensor;
    tensor.set_data_type(facts.dtype);
    if (const auto shape = shapes_.find(&input); shape != shapes_.end()) {
      tensor.mutable_dims()->Assign(shape->second.begin(), shape->second.end());
    } else {
      if (!facts.shape)
        throw Error(Remedy::GiveInput, "the input {} has no known rank; give its elements or its shape",
                    quote(input.name));
      for (const Dim& size : *facts.shape) tensor.add_dims(size_at(size, results_.sizes).value_or(1));
    }
    const auto count = element_count(tensor);
    const int bits =
        facts.dtype == TensorProto::STRING ? int{sizeof(std::string) * CHAR_BIT} : bit_width(facts.dtype);
    if (bits == 0 || is_complex(facts.dtype) || (bits < CHAR_BIT && fills_.contains(&input)))
      throw Error("the input {} is {}, which cannot be made up; give it as a file", quote(input.name),
                  describe(facts));
    if (!count || static_cast<std::uint64_t>(*count) > largest_made_up * CHAR_BIT / bits)
      throw Error("the input {} would be {}, which is over the limit of 4 GB for one that is made up",
                  quote(input.name), array_type(facts.dtype, dims_of(tensor)));
    return tensor;
  }

  void fill(const Value& input, TensorProto& tensor) {
    const bool has_strings = tensor.data_type() == TensorProto::STRING;
    if (const auto one = fills_.find(&input); one != fills_.end()) {
      for (std::int64_t at = 0, count = TensorView::of(tensor).count(); at < count; ++at)
        has_strings ? tensor.add_string_data(one->second.string_data(0))
                    : void(*tensor.mutable_raw_data() += one->second.raw_data());
      return;
    }
    results_.made_up.push_back(
        {.value = static_cast<int>(input.id),
         .message = !has_strings && bit_width(tensor.data_type()) < CHAR_BIT
                        ? make_up_bits(request_.seed, tensor)
                        : make_up(sized(), sized(input), results_.sizes, request_, tensor)});
  }

  const Snapshot& snapshot_;
  const RunRequest& request_;
  RunResults& results_;
  const std::vector<const Value*> required_;
  /// The model with its inputs declared anew. It is null while their own declarations serve.
  std::unique_ptr<const Snapshot> redeclared_;
  std::map<const Value*, TensorProto> given_;
  /// Where each input that is given or filled came from.
  std::map<const Value*, GivenInput> origins_;
  /// The one element of each input that is filled with it.
  std::map<const Value*, TensorProto> fills_;
  /// The shapes of the inputs that are given, or whose shapes are.
  std::map<const Value*, Shape> shapes_;
  /// Where the size of each symbol came from, for a message.
  std::map<std::string, std::string> sources_;
};

}  // namespace

std::optional<std::int64_t> size_at(const Dim& dim, const Bindings& sizes) {
  const auto bound = [&](const Dim& symbol) {
    const auto found = sizes.find(as_atom(symbol)->name);
    return found != sizes.end() ? Dim(found->second) : Dim();
  };
  return dim.substitute(bound).integer();
}

std::vector<const Value*> required_inputs(const Index& index) {
  std::vector<const Value*> found;
  std::ranges::copy_if(index.main().inputs, std::back_inserter(found),
                       [](const Value* each) { return each != nullptr && is_required(*each); });
  return found;
}

Feeds find_feeds(const Snapshot& snapshot, const RunRequest& request, RunResults& results) {
  return FeedFinder(snapshot, request, results).run(true);
}

Feeds outline_feeds(const Snapshot& snapshot, const RunRequest& request, RunResults& results) {
  return FeedFinder(snapshot, request, results).run(false);
}

Feeds feeds_for(const Snapshot& other, const Feeds& feeds) {
  const Scope& main = other.index().main();
  const auto namesake = [&](const Value& input) {
    const Value* found = main.find(input.name);
    return found != nullptr && found->origin == Origin::Input ? found : nullptr;
  };
  std::vector<const Value*> unfed = required_inputs(other.index());
  for (const auto& [input, tensor] : feeds) std::erase(unfed, namesake(*input));
  const auto left =
      std::ranges::count_if(feeds, [&](const auto& each) { return namesake(*each.first) == nullptr; });
  if (!unfed.empty() && std::ssize(unfed) != left)
    throw Error("the other model takes {} with other names, such as {}, and this one takes {}",
                count_of(unfed.size(), "input"), quote(unfed.front()->name), left);
  Feeds found;
  auto next = unfed.begin();
  for (const auto& [input, tensor] : feeds) {
    const Value* theirs = namesake(*input) != nullptr || next == unfed.end() ? namesake(*input) : *next++;
    if (theirs != nullptr)
      found.emplace_back(theirs, converted(tensor, other.facts(*theirs).innermost().dtype));
  }
  return found;
}

}  // namespace onnx_lsp
