"""As much of Hugging Face's hub as its client needs to download a model."""

import json
import re
import threading
from contextlib import contextmanager
from hashlib import sha1
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.commits, self.sent, self.refused = {}, [], set()

    def publish(self, name, files):
        """`files` has the bytes of each name. Returns the commit, which becomes `main`."""
        commit = sha1(repr(files).encode()).hexdigest()
        self.commits[name, commit] = self.commits[name, "main"] = commit, files
        return commit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        asked = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(revision|tree|resolve)/(\w+)/?(.*))?", path)
        commit, files = self.server.commits.get(asked and (asked[1], asked[3] or "main"), (None, None))
        if not commit or asked[4] in self.server.refused:
            return self.send_error(404)
        listed = [{"size": len(content), "oid": sha1(content).hexdigest()} for content in files.values()]
        if asked[2] == "resolve":
            body = files[asked[4]]
            self.server.sent += [asked[4]] * (self.command == "GET")
        elif asked[2] == "tree":
            body = json.dumps(
                [{"type": "file", "path": n, **one} for n, one in zip(files, listed, strict=True)]
            ).encode()
        else:
            siblings = [{"rfilename": name, **one} for name, one in zip(files, listed, strict=True)]
            body = json.dumps({"id": asked[1], "sha": commit, "siblings": siblings}).encode()
        self.send_response(200)
        for header in {"Content-Length": len(body), "X-Repo-Commit": commit, "ETag": sha1(body).hexdigest()}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving_hub(monkeypatch, cache):
    """For this process, which then has its Hugging Face cache in `cache`."""
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{hub.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        try:
            yield hub
        finally:
            hub.shutdown()
