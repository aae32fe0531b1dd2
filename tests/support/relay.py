"""A loopback relay in front of a server, which keeps what clients send and can break off replies."""

import select
import socket
import socketserver
import threading
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    """A context manager. While `cut_after` is set, a connection ends once that many bytes have come back."""

    daemon_threads = True

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = ("127.0.0.1", server.port)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.sent = bytearray()
        self.received = 0
        self.cut_after = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client, passed = self.server, self.request, 0
        with suppress(OSError), socket.create_connection(relay.upstream) as upstream:
            while True:
                source = select.select([client, upstream], [], [])[0][0]
                if not (data := source.recv(4096)):
                    return
                if source is client:
                    relay.sent += data
                    upstream.sendall(data)
                    passed = 0
                    continue
                client.sendall(data)
                relay.received += len(data)
                passed += len(data)
                if relay.cut_after is not None and passed >= relay.cut_after:
                    return
