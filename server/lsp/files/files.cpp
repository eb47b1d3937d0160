// The requests that read and write files.

#include <future>
#include <random>

#include "lsp/files/comparing.h"
#include "lsp/files/files.h"
#include "lsp/files/merging.h"
#include "lsp/files/rewriting.h"
#include "lsp/protocol/uri.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/transform/align.h"
#include "onnx_lsp/transform/convert.h"
#include "onnx_lsp/transform/extract.h"

namespace onnx_lsp {
namespace {

/// An editor runs one server for each window, so a name for this process tells one window's texts from
/// another's.
const std::string& window_name() {
  static const std::string name = fmt::format("{:08x}{:08x}", std::random_device()(), std::random_device()());
  return name;
}

bool is_base_of(const Model& text, const fs::path& file) {
  return text.made_from && is_same_file(text.made_from->location, file);
}

Conversion conversion_to(const Json& uri, Progress progress) {
  const auto file = file_of(uri);
  return {.to = format_of_name(file.filename().string()).value_or(Format::Binary),
          .output = file,
          .progress = std::move(progress)};
}

Json on_text(const Json& params, const Progress& progress) {
  const auto file = file_of(params.at("uri"));
  const auto read = [](const fs::path& path) {
    Source source = read_source(path);
    if (!source.errors.empty()) throw Error("{} has a syntax error", quote(path.filename().string()));
    return std::move(source.model);
  };
  Json result{{"uri", text_uri(file)}};
  Notes notes;
  Model model = params.contains("like") ? aligned(read(file), read(file_of(params["like"]))) : read(file);
  convert(
      params.value("declarations", true) ? std::move(model) : without_right_declarations(std::move(model)),
      {.to = Format::Text,
       .is_brief = params.value("brief", false),
       .external_data =
           params.value("externalData", true) ? BriefExternalData::ByWeight : BriefExternalData::Unread,
       .window = window_name(),
       .progress = progress},
      [&](std::string_view text) { result["text"] = text; }, notes);
  return result;
}

Json on_save(const Json& params, const Snapshot* text, const Progress& progress) {
  std::optional<Snapshot> parsed;
  if (params.contains("text") &&
      (text == nullptr || text->text().str() != params["text"].get_ref<const std::string&>())) {
    Source source = parse_source(std::make_shared<Text>(params["text"].get<std::string>()), Format::Text,
                                 {progress.should_stop});
    Uri(params.value("/textDocument/uri"_json_pointer, "")).place(source.model);
    text = &parsed.emplace(std::move(source), AnalysisOptions{.should_stop = progress.should_stop});
  }
  if (text == nullptr) throw Error("give the text, or name a document that is open");
  require_syntax(text->source());
  const Conversion conversion = conversion_to(params.at("uri"), progress);
  if (conversion.to != Format::Binary)
    throw Error("a model's name ends in .onnx, and {} does not",
                quote(conversion.output.filename().string()));
  Notes notes = convert(text->source(), conversion, {});
  if (const auto note = errors_note(*text)) notes.push_back(*note);
  const Model& model = text->model();
  const bool is_base = is_base_of(model, conversion.output);
  if (is_base && !model.made_from->editor.empty())
    remember_text(*model.made_from, TextAs::Saved, text->text().str());
  return {{"warnings", notes}, {"isBase", is_base}};
}

Json on_extract(const Request& request) {
  require_syntax(request.snapshot.source());
  Conversion conversion = conversion_to(request.params.at("uri"), {request.should_stop});
  conversion.is_part = true;
  conversion.input = Uri(request.uri).file();
  Notes notes;
  convert(extract(request.snapshot, cut_around(request.snapshot, request.selection()), notes), conversion, {},
          notes);
  return {{"warnings", notes}};
}

}  // namespace

/// Answers with progress, if the request has a token for it.
void FileRequests::answer_with_progress(const Replies::Ticket& ticket, const Json& params,
                                        const std::string& title,
                                        const std::function<Json(const Progress&)>& work) {
  connection_.replies.answer(ticket, [&] {
    WorkProgress progress(connection_.transport, params.value("workDoneToken", Json()), title);
    return work(
        {[&] { return has_been_set(*ticket.is_answered); }, [&](double share) { progress.report(share); }});
  });
}

/// Requests that write a file run one at a time, in the order that they were asked. Each answers for itself
/// even if it is cancelled, since it may be too late to stop it.
void FileRequests::write_in_turn(const Replies::Ticket& ticket, const Json& params, Write write) {
  Document* open = workspace_.find(params.value("/textDocument/uri"_json_pointer, ""));
  const auto is_cancelled = connection_.replies.leave_to_work(ticket);
  const auto promised = std::make_shared<std::promise<SnapshotPtr>>();
  const auto snapshot = promised->get_future().share();
  // The snapshot is asked for first, so that on one thread it is there before the write starts.
  if (open == nullptr) {
    promised->set_value(nullptr);
  } else {
    open->with_snapshot(ticket.is_answered,
                        [promised](const SnapshotPtr& built) { promised->set_value(built); });
  }
  workers_.post(writes_, [=, this, write = std::move(write), shared = std::make_shared<Json>(params)] {
    answer_with_progress(ticket, *shared, "Saving the model", [&](const Progress& progress) {
      return write(*shared, snapshot.get().get(),
                   {[&] { return has_been_set(*is_cancelled); }, progress.report});
    });
  });
}

/// A rewrite may take minutes, so only the writing of its result waits its turn among the saves.
void FileRequests::rewrite(const Replies::Ticket& ticket, const Json& params, bool applies) {
  Document& document = workspace_.document(params);
  const auto is_cancelled = connection_.replies.leave_to_work(ticket);
  const auto work = [=, this, uri = document.uri(), version = document.version(), client = settings_.client(),
                     open = document.weak_from_this()](const Snapshot& snapshot, const Progress& shown) {
    const Progress progress{[&] { return has_been_set(*is_cancelled); }, shown.report};
    RewriteAnswer answer = on_rewrite({snapshot, uri, params, *client, progress.should_stop},
                                      params.contains("uri") ? file_of(params["uri"]) : "", progress);
    Json& result = answer.result;
    if (answer.write) {
      workers_.call(writes_, [&] {
        for (const std::string& note : answer.write(progress)) result["warnings"].push_back(note);
      });
    } else if (applies) {
      if (!result.contains("edits"))
        throw Error("this rewrite cannot be an edit of the text; use `onnx-lsp rewrite`");
      if (const auto now = open.lock(); !now || now->version() != version)
        throw Error("the text has changed since the rewrite began; ask for it again");
      // A client that takes a version refuses the edit if the text changes while that is on its way.
      const Json versioned{{"textDocument", {{"uri", uri}, {"version", version}}},
                           {"edits", result["edits"]}};
      connection_.ask(
          "workspace/applyEdit",
          {{"edit", client->takes_versioned_edits ? Json{{"documentChanges", Json::array({versioned})}}
                                                  : Json{{"changes", {{uri, result["edits"]}}}}}});
      if (!client->has_commands)
        connection_.notify("window/showMessage",
                           {{"type", result["verified"] == true ? info_message : warning_message},
                            {"message", result["verdict"]}});
    }
    return std::move(result);
  };
  document.with_snapshot(ticket.is_answered, [=, this](const SnapshotPtr& snapshot) {
    workers_.post(rewrites_, [=, this] {
      answer_with_progress(ticket, params, "Rewriting the model",
                           std::bind_front(work, std::cref(*snapshot)));
    });
  });
}

bool FileRequests::take(const Replies::Ticket& ticket, const std::string& method, const Json& params) {
  const auto read = [&](const char* title, Json (*work)(const Json&, const Progress&)) {
    workers_.post([=, this] { answer_with_progress(ticket, params, title, std::bind_front(work, params)); });
  };
  if (method == "onnx/text") {
    read("Reading the model", on_text);
  } else if (method == "onnx/compare") {
    read("Comparing the models", on_compare);
  } else if (method == "onnx/merge") {
    read("Merging the edits", [](const Json& asked, const Progress& progress) {
      return on_merge(asked, window_name(), progress);
    });
  } else if (method == "onnx/save") {
    write_in_turn(ticket, params, on_save);
  } else if (method == "onnx/extract") {
    write_in_turn(ticket, params,
                  [uri = workspace_.document(params).uri(), client = settings_.client()](
                      const Json& asked, const Snapshot* snapshot, const Progress& progress) {
                    return on_extract({*snapshot, uri, asked, *client, progress.should_stop});
                  });
  } else if (method == "onnx/rewrite") {
    rewrite(ticket, params, false);
  } else {
    return false;
  }
  return true;
}

}  // namespace onnx_lsp
