"""An OpenAI-compatible server on the loopback interface, with scripted replies."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(content, ending="stop", logprobs=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": ending}
    return 200, json.dumps({"choices": [choice | {"logprobs": logprobs}]}), {}


def words_of(request):
    return "\n".join(part.get("text", "") for part in request["messages"][0]["content"])


def ids_in(request):
    return re.findall(r"^- (\S+) \|", words_of(request), re.MULTILINE)


def everyone_present(request):
    items = [{"entity_id": eid, "present": True} for eid in ids_in(request)]
    return completion(json.dumps({"items": items}))


@contextmanager
def serving(respond):
    """`respond(request)` gives (status, body, headers), or None to hang up. A body may drip."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append(request | {"headers": dict(self.headers), "path": self.path})
            if (reply := respond(request)) is None:
                return
            status, body, headers = reply
            with suppress(OSError):
                self.send_response(status)
                length = {"Content-Length": len(body.encode())} if isinstance(body, str) else {}
                for name, value in (length | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                for piece in [body] if isinstance(body, str) else body:
                    self.wfile.write(piece.encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
