"""A webhook receiver on loopback, for the tests and the soak."""

import base64
import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError


class Receiver:
    """Checks each message's signature, and answers as `respond` says.

    That gets the message, and returns a status, None to hang up, or a function that writes the answer itself.
    """

    def __init__(self, respond=lambda message: 204):
        self.respond = respond
        self.secret = "whsec_" + base64.b64encode(secrets.token_bytes(24)).decode()
        self.attempts = []  # every message, with its `id`, `path` and `headers`
        self.accepted = {}  # by id
        self.forged = 0
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                with suppress(ConnectionError):
                    receiver._take(self)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/hook"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _take(self, request):
        length = int(request.headers["Content-Length"])
        if len(body := request.rfile.read(length)) < length:  # Its sender was killed.
            return
        try:
            message = Webhook(self.secret).verify(body, dict(request.headers))
        except WebhookVerificationError:
            self.forged += 1
            return
        message |= {"id": request.headers["webhook-id"], "path": request.path, "headers": request.headers}
        self.attempts.append(message)
        answer = self.respond(message)
        if callable(answer):
            answer(request)
        elif answer is not None:
            if answer < 300:
                self.accepted[message["id"]] = message
            request.send_response(answer)
            request.send_header("Location", "/elsewhere")
            request.send_header("Content-Length", "0")
            request.end_headers()
