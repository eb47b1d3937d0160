"""A language client that drives the real executable over pipes."""

import json
import queue
import re
import subprocess
import threading

from support.systems import from_wine, to_wine
from support.tool import EXECUTABLE

CAPABILITIES = {
    "textDocument": {
        "hover": {"contentFormat": ["markdown"]},
        "documentSymbol": {"hierarchicalDocumentSymbolSupport": True},
        "completion": {"completionItem": {"snippetSupport": True}},
    }
}
LINE_END = re.compile(r"\r\n|\r|\n")


def units(text):
    return len(text.encode("utf-16-le")) // 2


def position(text, offset):
    lines = LINE_END.split(text[:offset])
    return {"line": len(lines) - 1, "character": units(lines[-1])}


def offset_of(text, where):
    start = ([0] + [end.end() for end in LINE_END.finditer(text)])[where["line"]]
    return start + len(text[start:].encode("utf-16-le")[: 2 * where["character"]].decode("utf-16-le"))


class Client:
    def __init__(self, *arguments, executable=EXECUTABLE, **options):
        self.process = subprocess.Popen(
            [executable, "--stdio", *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
        )
        self.incoming = queue.Queue()
        self.unread = []
        self.last_id = 0
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        while header := self.process.stdout.readline():
            self.process.stdout.readline()
            self.incoming.put(json.loads(from_wine(self.process.stdout.read(int(header.split(b":")[1])))))
        self.incoming.put(None)

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def send(self, message):
        body = message if isinstance(message, bytes) else to_wine(json.dumps({"jsonrpc": "2.0", **message}).encode())
        self.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def notify(self, method, params=None):
        self.send({"method": method, "params": params or {}})

    def ask(self, method, params=None):
        self.last_id += 1
        self.send({"id": self.last_id, "method": method, "params": params or {}})
        return self.last_id

    def wait_for(self, is_wanted):
        for message in self.unread:
            if is_wanted(message):
                self.unread.remove(message)
                return message
        while True:
            message = self.incoming.get(timeout=120)
            assert message is not None, "the server has gone"
            if is_wanted(message):
                return message
            self.unread.append(message)

    def reply(self, request_id):
        return self.wait_for(lambda message: "method" not in message and message["id"] == request_id)

    def request(self, method, params=None):
        reply = self.reply(self.ask(method, params))
        assert "error" not in reply, reply
        return reply["result"]

    def error(self, method, params=None):
        return self.reply(self.ask(method, params))["error"]

    def initialize(self, **params):
        self.capabilities = self.request("initialize", {"capabilities": CAPABILITIES, **params})["capabilities"]
        self.notify("initialized")
        return self

    def open(self, text, uri=None):
        self.last_id += 1
        return Document(self, uri or f"untitled:{self.last_id}", text)

    def view(self, path, **params):
        view = self.request("onnx/view", {"uri": path.as_uri(), **params})
        return self.open(view["text"], view["uri"])

    def stop(self):
        self.process.kill()
        self.process.wait()


class Document:
    """A place in it is given as a piece of its text, with `|` where the cursor is."""

    def __init__(self, client, uri, text):
        self.client, self.uri, self.text, self.version = client, uri, text, 1
        item = {"uri": uri, "languageId": "", "version": 1, "text": text}
        client.notify("textDocument/didOpen", {"textDocument": item})

    def range(self, begin, end):
        return {"start": position(self.text, begin), "end": position(self.text, end)}

    def slice(self, where):
        return self.text[offset_of(self.text, where["start"]) : offset_of(self.text, where["end"])]

    def line(self, where):
        return LINE_END.split(self.text)[where["start"]["line"]].strip()

    def cursor(self, place):
        return self.text.index(place.replace("|", "")) + place.index("|")

    def edit(self, *edits):
        changes = []
        for begin, end, text in edits:
            changes.append({"range": self.range(begin, end), "text": text})
            self.text = self.text[:begin] + text + self.text[end:]
        self.version += 1
        item = {"uri": self.uri, "version": self.version}
        self.client.notify("textDocument/didChange", {"textDocument": item, "contentChanges": changes})

    def apply(self, edits):
        spans = [
            (*(offset_of(self.text, each["range"][end]) for end in ("start", "end")), each["newText"]) for each in edits
        ]
        self.edit(*sorted(spans, key=lambda span: span[:2])[::-1])

    def params(self, place=None, **more):
        if place is not None:
            more["position"] = position(self.text, place if isinstance(place, int) else self.cursor(place))
        return {"textDocument": {"uri": self.uri}, **more}

    def request(self, method, place=None, **more):
        return self.client.request("textDocument/" + method, self.params(place, **more))

    def hover(self, place):
        return self.request("hover", place)["contents"]["value"]

    def diagnostics(self, least=2):
        """Those of the current version: errors and warnings, or down to the severity `least`."""
        if getattr(self, "published", (0,))[0] != self.version:
            message = self.client.wait_for(
                lambda message: (
                    message.get("method") == "textDocument/publishDiagnostics"
                    and (message["params"]["uri"], message["params"].get("version")) == (self.uri, self.version)
                )
            )
            self.published = (self.version, message["params"]["diagnostics"])
        return [each for each in self.published[1] if each["severity"] <= least]

    def close(self):
        self.client.notify("textDocument/didClose", self.params())
