"""As much of GitHub's API as the Action uses, on loopback, behind an Enterprise-style prefix.

As a program, in a fresh network namespace: `stand_in.py STATE.json COMMAND...`.
"""

import json
import os
import re
import subprocess
import sys
import threading
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

TOKEN = "stand-in-token-1234"
PORT = 8765
BOT = "github-actions[bot]"


def new_state(**state):
    lists = ("comments", "files", "review_comments", "requests", "faults")
    return {name: [] for name in lists} | {"login": BOT, "read_only": False} | state


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        state, url = self.server.state, urlsplit(self.path)
        length = int(self.headers.get("Content-Length", 0))
        if url.path.startswith("/git/"):
            return self.serve_git(url, self.rfile.read(length))
        body = json.loads(self.rfile.read(length)) if length else None
        state["requests"].append(f"{self.command} {url.path}")
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.answer(401, {"message": "Bad credentials"})
        fault = next((f for f in state["faults"] if f["method"] == self.command), None)
        if fault:
            state["faults"].remove(fault)
            if fault.get("carried_out"):
                self.route(url, body)
            said = {"message": fault.get("message", "")}
            return self.answer(fault["status"], said, fault.get("headers", {}))
        return self.answer(*self.route(url, body))

    do_GET = do_POST = do_PATCH = handle_any

    def serve_git(self, url, body):
        secret = b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        if self.headers.get_all("Authorization") != [f"Basic {secret}"]:
            return self.answer(401, {}, {"WWW-Authenticate": "Basic"})
        if "/info/lfs/" in url.path:
            return self.serve_lfs(url, body)
        request = {
            "GIT_PROJECT_ROOT": self.server.state["repository"],
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": url.path.replace("/git/", "/.git/"),
            "QUERY_STRING": url.query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        answer = subprocess.check_output(
            ["git", "http-backend"], input=body, env=os.environ | request
        )
        return self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer)

    def serve_lfs(self, url, body):
        if url.path.endswith("/batch"):
            objects = json.loads(body)["objects"]
            for item in objects:
                href = f"http://{self.headers['Host']}/git/info/lfs/{item['oid']}"
                item["actions"] = {"download": {"href": href}}
            return self.answer(200, {"objects": objects}, {"Content-Type": "application/json"})
        store = Path(self.server.state["repository"], ".git/lfs/objects")
        (file,) = store.rglob(url.path.rpartition("/")[2])
        return self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + file.read_bytes())

    def route(self, url, body):
        state = self.server.state
        if url.path == "/api/graphql":
            return 200, {"data": {"viewer": {"login": state["login"]}}}
        if body and state["read_only"]:
            return 403, {"message": "Resource not accessible by integration"}
        if body and len(body["body"]) > 65_536:
            return 422, {"message": "Body is too long (maximum is 65536 characters)"}
        match self.command, url.path.removeprefix("/api/v3/repos/team/data/").split("/"):
            case "GET", ["issues", "7", "comments"]:
                return self.page(url, state["comments"])
            case "GET", ["pulls", "7"]:
                return 200, state["pull"]
            case "GET", ["pulls", "7", "files"]:
                return self.page(url, state["files"])
            case "GET", ["pulls", "7", "comments"]:
                return self.page(url, state["review_comments"])
            case "POST", ["issues", "7", "comments"]:
                state["comments"].append(comment(len(state["comments"]), state["login"], **body))
                return 201, state["comments"][-1]
            case "PATCH", ["issues", "comments", number]:
                state["comments"][int(number)] |= body
                return 200, state["comments"][int(number)]
            case "POST", ["pulls", "7", "reviews"] if all(map(self.is_in_diff, body["comments"])):
                state["review_comments"] += body["comments"]
                return 200, {}
            case "POST", ["pulls", "7", "reviews"]:
                return 422, {"message": "Line could not be resolved"}
        return 404, {"message": "Not Found"}

    def is_in_diff(self, note):
        patch = "".join(
            f["patch"] for f in self.server.state["files"] if f["filename"] == note["path"]
        )
        return any(
            int(start)
            <= note.get("start_line", note["line"])
            <= note["line"]
            < int(start) + int(size)
            for start, size in re.findall(r"^@@ \S+ \+(\d+),(\d+)", patch, re.M)
        )

    def page(self, url, items):
        query = parse_qs(url.query)
        size, number = int(query.get("per_page", [30])[0]), int(query.get("page", [1])[0])
        link = f"http://{self.headers['Host']}{url.path}?per_page={size}&page={number + 1}"
        headers = {"Link": f'<{link}>; rel="next"'} if number * size < len(items) else {}
        return 200, items[(number - 1) * size : number * size], headers

    def answer(self, status, value, headers=None):
        self.send_response(status)
        for name, text in (headers or {}).items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass


def comment(number, login, body):
    url = f"https://github.invalid/team/data/pull/7#issuecomment-{number}"
    return {"id": number, "user": login and {"login": login}, "body": body, "html_url": url}


@contextmanager
def serving(state, port=0):
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.state = state
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/api/v3"
        finally:
            server.shutdown()


def main(state_file, *command):
    import fcntl
    import socket
    import struct

    assert [name for _, name in socket.if_nameindex()][:1] == ["lo"]
    assert not Path("/proc/net/route").read_text().splitlines()[1:], "the network is not off"
    set_flags, up = 0x8914, 0x1
    with socket.socket() as control:
        fcntl.ioctl(control, set_flags, struct.pack("16sH22x", b"lo", up))
    state = json.loads(Path(state_file).read_text())
    with serving(state, PORT):
        code = subprocess.run(command).returncode
    Path(state_file).write_text(json.dumps(state))
    return code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
