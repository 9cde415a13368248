"""The real YAML language server, given our JSON Schema."""

import json
import shutil
import subprocess

import pytest

from schemaops.core.errors import SchemaopsError
from schemaops.core.rules import checks_by_rule
from schemaops.schema.json_schema import json_schema
from schemaops.schema.load import parse_schema

SERVER = shutil.which("yaml-language-server")
pytestmark = pytest.mark.skipif(not SERVER, reason="needs yaml-language-server on PATH")
CURSOR = "¦"


class Editor:
    """Just enough of the Language Server Protocol."""

    def __init__(self, process, folder):
        self._process, self._folder, self._opened = process, folder, 0
        (folder / ".vscode").mkdir()
        (folder / ".vscode/schemaops.json").write_text(json.dumps(json_schema()))
        self._settings = {
            "schemas": {".vscode/schemaops.json": "*.schemaops.yaml"},
            "schemaStore": {"enable": False},
            "kubernetesCRDStore": {"enable": False},
            **dict.fromkeys(["validate", "hover", "completion"], True),
        }
        folders = [{"uri": folder.as_uri(), "name": "project"}]
        capabilities = {"workspace": {"configuration": True}}
        self._ask(
            "initialize",
            {"rootUri": folder.as_uri(), "workspaceFolders": folders, "capabilities": capabilities},
        )
        self._send(method="initialized", params={})
        self._receive(lambda message: message.get("method") == "workspace/configuration")

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()

    def _receive(self, is_awaited):
        while True:
            length = int(self._process.stdout.readline().split(b":")[1])
            self._process.stdout.readline()
            message = json.loads(self._process.stdout.read(length))
            if message.get("method") == "workspace/configuration":
                sections = [item["section"] for item in message["params"]["items"]]
                settings = [self._settings if name == "yaml" else {} for name in sections]
                self._send(id=message["id"], result=settings)
            if is_awaited(message):
                return message

    def _ask(self, method, params):
        self._send(id=method, method=method, params=params)
        return self._receive(lambda message: message.get("id") == method)["result"]

    def _open(self, text):
        self._opened += 1
        uri = (self._folder / f"schemas/{self._opened}.schemaops.yaml").as_uri()
        document = {"uri": uri, "languageId": "yaml", "version": 1, "text": text}
        self._send(method="textDocument/didOpen", params={"textDocument": document})
        return uri

    def at_cursor(self, feature, text):
        lines = text.partition(CURSOR)[0].split("\n")
        position = {"line": len(lines) - 1, "character": len(lines[-1])}
        document = {"uri": self._open(text.replace(CURSOR, ""))}
        return self._ask(
            f"textDocument/{feature}", {"textDocument": document, "position": position}
        )

    def complaints(self, text):
        uri = self._open(text)
        message = self._receive(lambda message: message.get("params", {}).get("uri") == uri)
        found = message["params"]["diagnostics"]
        return [(item["range"]["start"]["line"] + 1, item["message"]) for item in found]


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([SERVER, "--stdio"], **pipes) as process:
        try:
            yield Editor(process, tmp_path_factory.mktemp("editor"))
        finally:
            process.kill()


COLUMN = "schemaops: 1\ncolumns:\n  fare:\n    type: number\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("    nullable: ¦", {"true", "false"}),
        ("    description: ¦", set()),
        ("snapshots:\n  week:\n    kind: ¦", {"training", "test", "serving", "held_out"}),
        ("waivers:\n  - rule: ¦", set(checks_by_rule())),
    ],
)
def test_values_are_offered_in_their_usual_spelling(editor, typed, offered):
    items = editor.at_cursor("completion", COLUMN + typed)["items"]
    assert {item["label"] for item in items} == offered


def test_a_key_is_inserted_without_its_default(editor):
    items = editor.at_cursor("completion", COLUMN + "    ¦")["items"]
    assert {"minimum: ", "nullable: "} <= {item["insertText"] for item in items}


def test_hovering_shows_the_keys_manual(editor):
    hover = editor.at_cursor("hover", COLUMN + "    skew:\n      max_¦psi: 1")
    assert hover["contents"]["value"].startswith("The largest population stability index")


@pytest.mark.parametrize(
    "typed",
    [
        "    nullable: yes",
        "    nullable:",
        "    absent_in: serving",
        "    missing_values: [null, -1, NA]",
        "waivers:\n  - {rule: label-leak, reason: Known, until: 2030-01-01}",
    ],
)
def test_what_the_loader_takes_is_not_marked(editor, typed):
    parse_schema((COLUMN + typed).encode(), "data.schemaops.yaml")
    assert editor.complaints(COLUMN + typed) == []


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("    nulable: true", "nulable is not allowed"),
        ("    role: target", '"label"'),
        ("    tolerance: 2", "maximum of 1"),
        ("waivers:\n  - rule: label-leak", '"reason"'),
        ("waivers:\n  - {rule: label-leek, reason: Known}", '"label-leak"'),
    ],
)
def test_a_mistake_is_marked_on_the_line_that_the_loader_names(editor, typed, words):
    with pytest.raises(SchemaopsError) as raised:
        parse_schema((COLUMN + typed).encode(), "data.schemaops.yaml")
    ((line, message),) = editor.complaints(COLUMN + typed)
    assert line == raised.value.line
    assert words in message
