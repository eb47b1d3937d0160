#include <absl/cleanup/cleanup.h>
#include <algorithm>

#include "lsp/features/rules.h"
#include "lsp/workspace/workspace.h"
#include "onnx_lsp/ide/run_results.h"
#include "onnx_lsp/model/codes/deploying.h"
#include "onnx_lsp/model/codes/reading.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {

namespace {

using Ticket = Replies::Ticket;

/// VS Code shows this many diagnostics of a file.
constexpr size_t most_diagnostics = 1000;

}  // namespace

Document* Workspace::find(std::string_view uri) {
  const auto found = documents_.find(Uri(uri));
  return found != documents_.end() ? found->second.get() : nullptr;
}

void Workspace::refresh() {
  late_checks_.forget();
  for (const auto& [uri, each] : documents_) each->refresh(settings_.client()->bindings);
}

void Workspace::follow_projects() {
  refresh();
  const auto client = settings_.client();
  // A view's text has the inferred shapes in it, so the client must ask for it again.
  if (client->has_commands) connection_.notify("onnx/projectChanged", Json::object());
  if (client->refreshes_hints) connection_.ask("workspace/inlayHint/refresh");
  if (client->refreshes_lenses) connection_.ask("workspace/codeLens/refresh");
}

void Workspace::on_files_changed(const Json& params) {
  const auto is_of_project = [](const Json& change) {
    return is_project_file(Uri(change.at("uri").get<std::string>()).file());
  };
  if (std::ranges::any_of(params.at("changes"), is_of_project)) follow_projects();
}

void Workspace::declare_operator(const Json& arguments) {
  const fs::path model = Uri(document(arguments).uri()).file();
  if (model.empty()) throw Error("save the model first, so that it has a folder to keep the declaration in");
  const auto client = settings_.client();
  const auto root = std::ranges::find_if(client->workspace, [&](const fs::path& folder) {
    return model.string().starts_with((folder / "").string());
  });
  const auto file = add_declaration(model, root != client->workspace.end() ? *root : model.parent_path(),
                                    arguments.at("text").get<std::string>());
  follow_projects();
  if (client->shows_documents)
    return void(connection_.ask("window/showDocument", {{"uri", file_uri(file)}, {"takeFocus", true}}));
  connection_.notify("window/showMessage",
                     {{"type", info_message}, {"message", "Finish the declaration in " + file.string()}});
}

void Workspace::ask(const Ticket& ticket, const Handler& handler, const Json& params) {
  Document& target = document(params);
  if (target.has_rules() && handler.method == "textDocument/codeLens") return ask_for_matches(ticket, params);
  target.with_snapshot(ticket.is_answered, [this, ticket, params, &handler, uri = target.uri(),
                                            client = settings_.client()](const SnapshotPtr& snapshot) {
    connection_.replies.answer(ticket, [&] {
      const LastRuns::Record record = last_runs.find(uri);
      const auto run = record ? std::optional(LastRun(*record, *snapshot)) : std::nullopt;
      const LateChecks::Found late_faults = late_checks_.find(*snapshot);
      return answer(handler, {.snapshot = *snapshot,
                              .uri = uri,
                              .params = params,
                              .client = *client,
                              .should_stop = [&] { return has_been_set(*ticket.is_answered); },
                              .run = run ? &*run : nullptr,
                              .late_faults = late_faults.get()});
    });
  });
}

/// The last document to finish lets go of the snapshots, and that sends the answer.
void Workspace::ask_all(const Ticket& ticket, const Json& params,
                        std::function<Json(const std::vector<Request>&)> answer) {
  using Snapshots = std::vector<std::pair<std::string, SnapshotPtr>>;
  const auto finish = [this, ticket, params, answer = std::move(answer)](const Snapshots* done) {
    const std::unique_ptr<const Snapshots> owned(done);
    connection_.replies.answer(ticket, [&] {
      const auto client = settings_.client();
      std::vector<Request> requests;
      for (const auto& [uri, snapshot] : *owned) {
        if (snapshot)
          requests.push_back(
              {*snapshot, uri, params, *client, [&] { return has_been_set(*ticket.is_answered); }});
      }
      return answer(requests);
    });
  };
  const std::shared_ptr<Snapshots> snapshots(new Snapshots(documents_.size()), finish);
  size_t at = 0;
  for (const auto& [key, each] : documents_) {
    each->with_snapshot(ticket.is_answered,
                        [snapshots, at = at++, uri = each->uri()](const SnapshotPtr& snapshot) {
                          (*snapshots)[at] = {uri, snapshot};
                        });
  }
}

void Workspace::ask_each(const Ticket& ticket, const Handler& handler, const Json& params) {
  std::ignore = params.at("query").get<std::string>();
  ask_all(ticket, params, [&handler](const std::vector<Request>& requests) {
    Json all = Json::array();
    for (const Request& each : requests) std::ranges::copy(handler.answer(each), std::back_inserter(all));
    return all;
  });
}

void Workspace::ask_for_matches(const Ticket& ticket, const Json& params) {
  ask_all(ticket, params, [own = document(params).uri()](const std::vector<Request>& requests) {
    std::vector<Request> models;
    std::set<fs::path> viewed;
    for (const Request& each : requests) {
      const Uri uri(each.uri);
      if (!each.snapshot.index().nodes().empty() && (!uri.is_view() || viewed.insert(uri.file()).second))
        models.push_back(each);
    }
    const auto rules = std::ranges::find_if(requests, [&](const Request& each) { return each.uri == own; });
    return rules != requests.end() && rules->snapshot.source().rules ? rule_lenses(*rules, models) : Json();
  });
}

void Workspace::find_pattern(const Ticket& ticket, const Json& arguments) {
  Document& target = document(arguments);
  target.with_snapshot(
      ticket.is_answered, [this, ticket, arguments, uri = target.uri()](const SnapshotPtr& snapshot) {
        connection_.replies.answer(ticket, [&] {
          const std::string message = found_message({*snapshot, uri, arguments, *settings_.client(),
                                                     [&] { return has_been_set(*ticket.is_answered); }});
          connection_.notify("window/showMessage", {{"type", info_message}, {"message", message}});
          return Json();
        });
      });
}

void Workspace::follow_models() {
  if (settings_.client()->refreshes_lenses &&
      std::ranges::any_of(documents_, [](const auto& each) { return each.second->has_rules(); }))
    connection_.ask("workspace/codeLens/refresh");
}

Document& Workspace::document(const Json& params) {
  const std::string uri = params.at(params.contains("item") ? "item" : "textDocument").at("uri");
  Document* found = find(uri);
  if (found == nullptr) throw ProtocolError(ErrorCode::InvalidParams, quote(uri) + " is not open");
  return *found;
}

void Workspace::publish(Document& document, const Analysed& analysed) {
  const Snapshot& snapshot = *analysed.snapshot;
  const Project& project = *analysed.project;
  std::vector<const Diagnostic*> found;
  const auto settings = settings_.client();
  const LastRuns::Record record = last_runs.show_in(document);
  Diagnostics others = record ? run_diagnostics(snapshot, LastRun(*record, snapshot)) : Diagnostics();
  if (!project.fault.empty() && !snapshot.literals())
    others.push_back(
        {.code = codes::project_settings, .message = project.fault, .range = snapshot.text().line(0)});
  const LateChecks::Found late_faults = late_checks_.find(snapshot);
  if (late_faults) others.insert(others.end(), late_faults->begin(), late_faults->end());
  for (const auto* all : {&std::as_const(others), &snapshot.diagnostics()}) {
    for (const Diagnostic& each : *all) {
      if (!settings->ignored_codes.contains(each.code.name) &&
          !project.ignored_codes.contains(each.code.name))
        found.push_back(&each);
    }
  }
  std::ranges::stable_sort(found, {}, &Diagnostic::severity);
  found.resize(std::min(found.size(), most_diagnostics));
  Json params{{"uri", document.uri()}, {"version", analysed.version}, {"diagnostics", Json::array()}};
  const Request request{snapshot, document.uri(), params, *settings};
  for (const Diagnostic* each : found) params["diagnostics"].push_back(request.diagnostic(*each));
  connection_.notify("textDocument/publishDiagnostics", std::move(params));
  if (late_faults) return;
  late_checks_.start(analysed, settings, [weak = document.weak_from_this()] {
    if (const auto open = weak.lock()) open->publish_again();
  });
}

void Workspace::open(const Json& params) {
  const Json& item = params.at("textDocument");
  const std::string uri = item.at("uri");
  auto opened = std::make_shared<Document>(uri, item.value("languageId", ""), workers_, views_,
                                           std::bind_front(&Workspace::publish, this), [this] {
                                             return settings_.client()->shows_progress
                                                        ? connection_.start_progress("Analysing the model")
                                                        : nullptr;
                                           });
  std::vector<TextEdit> whole;
  whole.push_back({{}, item.at("text")});
  opened->edit(whole);
  const std::int64_t version = item.value("version", std::int64_t{0});
  if (const auto before = std::exchange(documents_[Uri(uri)], opened)) before->close([] {});
  opened->commit(version, settings_.client()->bindings);
  if (!opened->has_rules()) follow_models();
}

void Workspace::change(const Json& params) {
  Document& target = document(params);
  const Json version = params["textDocument"].value("version", Json());
  // Edits before a malformed one may have been made, so they are committed whatever happens.
  const absl::Cleanup commit = [&] {
    target.commit(version.is_number() ? version.get<std::int64_t>() : 0, settings_.client()->bindings);
  };
  // Changes that run backwards through the text, as a rename's do, are made in one pass.
  std::vector<TextEdit> run;
  for (const Json& each : params.at("contentChanges")) {
    const bool is_whole = each.value("range", Json()).is_null();
    const auto range = [&] {
      return is_whole ? TextRange{0, target.text().size()} : read_range(target.text(), each["range"]);
    };
    if (!run.empty() && range().end + 1 >= run.back().range.begin) target.edit(std::exchange(run, {}));
    run.push_back({range(), each.at("text")});
  }
  target.edit(run);
  if (!target.has_rules()) follow_models();
}

void Workspace::close(const Json& params) {
  const std::string uri = document(params).uri();
  const Uri key(uri);
  if (key.is_view()) views_.forget(key);
  documents_.extract(key).mapped()->close([this, uri] {
    connection_.notify("textDocument/publishDiagnostics", {{"uri", uri}, {"diagnostics", Json::array()}});
  });
  if (sharing_runs_with(uri).empty()) last_runs.set(uri, nullptr);
  follow_models();
}

std::vector<std::shared_ptr<Document>> Workspace::sharing_runs_with(std::string_view uri) const {
  const Uri own(uri);
  std::vector<std::shared_ptr<Document>> found;
  for (const auto& [key, each] : documents_) {
    if (key == own || (key.is_view() && own.is_view() && key.file() == own.file())) found.push_back(each);
  }
  return found;
}

void Workspace::view(const Ticket& ticket, const Json& params) {
  const auto file = Uri(params.at("uri").get<std::string>()).file();
  if (file.empty())
    throw ProtocolError(ErrorCode::InvalidParams, "only a file on the server's machine has a view");
  const std::string uri = view_uri(file, params.value("compact", false));
  const auto open_view = documents_.find(Uri(uri));
  workers_.post([this, ticket, uri, bindings = settings_.client()->bindings] {
    connection_.replies.answer(ticket, [&] {
      AnalysisOptions options = project_of(Uri(uri).file())->options(bindings);
      options.should_stop = [&] { return has_been_set(*ticket.is_answered); };
      const SnapshotPtr snapshot = views_.load(Uri(uri), options);
      const Diagnostics& errors = snapshot->source().errors;
      const bool is_unreadable = !errors.empty() && errors.front().code == codes::unreadable;
      return Json{{"uri", uri},
                  {"text", snapshot->text().str()},
                  {"error", is_unreadable ? errors.front().message : ""}};
    });
  });
  if (open_view == documents_.end()) return;
  // New weights leave the text as it was, and then the client sends no change.
  views_.forget(Uri(uri));
  open_view->second->refresh(settings_.client()->bindings);
}

}  // namespace onnx_lsp
