#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <mutex>

#include "json.h"
#include "onnx_lsp/snapshot/declared.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/support/suggest.h"
#include "project/project.h"

namespace onnx_lsp {
namespace {

/// A project that lists no files of operators has this one, if it is there.
constexpr std::string_view usual_operator_file = "operators.onnxtxt";

struct Known {
  std::shared_ptr<const Project> project;
  FileStamps stamps;
};

struct ProjectCache {
  std::mutex mutex;
  std::map<fs::path, Known> projects;
};

ProjectCache& cache() {
  static auto* const known = new ProjectCache();
  return *known;
}

void require(bool holds, std::string_view key, std::string_view what) {
  if (!holds) throw Error("\"{}\" must be {}", key, what);
}

std::vector<std::string> words_of(const Json& value, std::string_view key) {
  require(value.is_array() && std::ranges::all_of(value, &Json::is_string), key, "a list of strings");
  return value;
}

std::vector<fs::path> paths_of(const Json& value, std::string_view key, const Project& project) {
  std::vector<fs::path> paths;
  for (const std::string& each : words_of(value, key)) {
    require(!is_on_another_host(each, project.file), key, "a list of paths on this computer");
    paths.push_back((project.file.parent_path() / each).lexically_normal());
  }
  return paths;
}

void read_key(const std::string& key, const Json& value, Project& project) {
  // An editor finds its completions for the file by this key.
  if (key == "$schema") return require(value.is_string(), key, "a string");
  if (key == "target") {
    const Json names = value.is_string() ? Json::array({value}) : value;
    require(names.is_array(), key, "a target's name, or a list of them");
    // Any of them may name a file.
    std::ignore = paths_of(names, key, project);
    project.target_names = names.get<std::vector<std::string>>();
  } else if (key == "weights" || key == "strict") {
    require(value.is_boolean(), key, "true or false");
    (key == "weights" ? project.checks_weights : project.is_strict) = value;
  } else if (key == "ignore") {
    for (const std::string& code : words_of(value, key))
      require_code(*project.ignored_codes.insert(code).first);
  } else if (key == "dimensions") {
    require(value.is_object() && std::ranges::all_of(value,
                                                     [](const Json& size) {
                                                       return size.is_number_integer() &&
                                                              size.get<std::int64_t>() >= 0;
                                                     }),
            key, "names with sizes, as in {\"batch\": 1}");
    project.bindings = value.get<Bindings>();
  } else if (key == "atol") {
    require(value.is_number() && value >= 0, key, "a number that is not negative");
    project.tolerance = value;
  } else if (key == "exclude") {
    project.excluded = paths_of(value, key, project);
  } else if (key == "operators") {
    project.operator_files = paths_of(value, key, project);
  } else if (key == "rules") {
    project.rule_files = paths_of(value, key, project);
  } else {
    constexpr std::array keys{"target", "weights", "strict",    "ignore", "dimensions",
                              "atol",   "exclude", "operators", "rules"};
    Suggestion suggestion(key);
    for (const char* each : keys) suggestion.consider(each);
    throw Error("there is no setting {}{}", quote(key),
                suggestion.name().empty() ? fmt::format("; they are {}", fmt::join(keys, ", "))
                                          : suggestion.question());
  }
}

/// Blanks each comma after the last item of a list or an object, which the parser has no option for.
std::string without_trailing_commas(std::string text) {
  const auto end_of = [&](std::string_view closer, size_t from) {
    return std::min(text.find(closer, from), text.size()) + closer.size();
  };
  size_t comma = std::string::npos;
  char last = '[';
  for (size_t at = 0; at < text.size();) {
    const std::string_view rest = std::string_view(text).substr(at);
    if (rest.starts_with("//") || rest.starts_with("/*")) {
      at = end_of(rest[1] == '/' ? "\n" : "*/", at + 2);
      continue;
    }
    const char mark = text[at++];
    if (absl::ascii_isspace(mark)) continue;
    if ((mark == ']' || mark == '}') && comma != std::string::npos) text[comma] = ' ';
    comma = mark == ',' && last != '[' && last != '{' ? at - 1 : std::string::npos;
    last = mark;
    if (mark != '"') continue;
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
    ++at;
  }
  return text;
}

Json read_json(const fs::path& file) {
  Bytes bytes = Bytes::of_file(file);
  try {
    return Json::parse(without_trailing_commas(std::string(read_text(bytes))), nullptr, true, true);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    throw Error("{}", printable(message.substr(message.find("] ") + 2)));
  }
}

Known read_project(const fs::path& file) {
  Known known;
  known.stamps.add(file);
  Project project{.file = file};
  fs::path reading = file;
  try {
    const Json settings = read_json(file);
    if (!settings.is_object()) throw Error("it must hold an object, as in {{\"target\": \"onnxruntime\"}}");
    for (const auto& entry : settings.items()) read_key(entry.key(), entry.value(), project);
    const fs::path usual = file.parent_path() / usual_operator_file;
    known.stamps.add(usual);
    if (!settings.contains("operators") && is_present(usual)) project.operator_files = {usual};
    for (const fs::path& each : project.operator_files) {
      known.stamps.add(each);
      // Opening it as a regular file refuses a pipe, which would be waited on for ever.
      std::ignore = Bytes::of_file(reading = each);
      project.registry = project.registry->with(declared_operators(each));
    }
    reading = file;
    for (const std::string& each : project.target_names) {
      if (absl::EndsWithIgnoreCase(each, target_extension))
        known.stamps.add((file.parent_path() / each).lexically_normal());
    }
    project.targets = Targets(project.target_names, file.parent_path());
    for (const fs::path& each : project.rule_files) {
      known.stamps.add(each);
      std::ranges::move(read_rule_file(each), std::back_inserter(project.rules));
    }
  } catch (const std::exception& error) {
    project = {.file = file,
               .fault = fmt::format("{} cannot be used: {}", printable(reading.string()), error.what())};
  }
  known.project = std::make_shared<const Project>(std::move(project));
  return known;
}

fs::path find_project_file(const fs::path& model) {
  std::error_code ignored;
  for (fs::path place = fs::absolute(model, ignored).lexically_normal(); place.has_relative_path();) {
    place = place.parent_path();
    if (is_file(place / project_file_name)) return place / project_file_name;
  }
  return {};
}

}  // namespace

AnalysisOptions Project::options(Bindings chosen) const {
  chosen.insert(bindings.begin(), bindings.end());
  return {.bindings = std::move(chosen), .registry = registry};
}

std::shared_ptr<const Project> project_of(const fs::path& model) {
  static const auto none = std::make_shared<const Project>();
  const fs::path file = model.empty() ? model : find_project_file(model);
  if (file.empty()) return none;
  const std::scoped_lock lock(cache().mutex);
  Known& known = cache().projects[file];
  if (!known.project || known.stamps.have_changed()) known = read_project(file);
  return known.project;
}

std::shared_ptr<const Project> sound_project_of(const fs::path& model) {
  auto project = project_of(model);
  if (!project->fault.empty()) throw Error("{}", project->fault);
  return project;
}

bool is_project_file(const fs::path& file) {
  const std::scoped_lock lock(cache().mutex);
  return file.filename() == project_file_name ||
         std::ranges::any_of(cache().projects, [&](const auto& entry) {
           return entry.second.stamps.contains(file.lexically_normal());
         });
}

fs::path add_declaration(const fs::path& model, const fs::path& root, std::string_view text) {
  if (project_of(model)->file.empty())
    replace_file(root / project_file_name, [](const Sink& sink) {
      sink(fmt::format("{{\n  \"operators\": [\"{}\"]\n}}\n", usual_operator_file));
    });
  const fs::path folder = project_of(model)->file.parent_path();
  // A project that was just made names a file that is not there yet.
  const auto listed =
      read_json(folder / project_file_name).value("operators", std::vector{std::string(usual_operator_file)});
  if (listed.empty()) throw Error("the \"operators\" of {} list no file to add to", project_file_name);
  fs::path file;
  try {
    file = confined_path(folder, listed.front());
  } catch (const Error&) {
    throw Error("{} is outside the project's folder, so nothing is added to it", quote(listed.front()));
  }
  if (format_of_name(file.filename().string()) != Format::Text)
    throw Error("{} is not named as an ONNX text is", quote(listed.front()));
  std::string content;
  if (fs::exists(file)) {
    Bytes bytes = Bytes::of_file(file);
    (content = read_text(bytes)) += "\n";
  }
  replace_file(file, [&](const Sink& sink) { sink(content += text); });
  return file;
}

void require_code(std::string_view name) {
  if (find_code(name) != nullptr) return;
  Suggestion suggestion(name);
  for (const Code* each : all_codes()) suggestion.consider(each->name);
  throw Error("no diagnostic has the code {}{}", quote(name), suggestion.question());
}

}  // namespace onnx_lsp
