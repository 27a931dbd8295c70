"""A reverse proxy on loopback, for HTTP and WebSockets, that treats headers in the ways that real ones do."""

import select
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import suppress


def certificate(folder):
    """Makes a self-signed certificate, and gives its file and its key's."""
    files = folder / "cert.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost"
    subprocess.run([*command.split(), "-out", files[0], "-keyout", files[1]], check=True, capture_output=True)
    return files


class Proxy(socketserver.ThreadingTCPServer):
    """Serves only paths under `prefix`. Set `upstream` to the port of the server behind it."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, prefix="", strip=True, keep_host=True, forwarded=True, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.prefix, self.strip, self.keep_host, self.forwarded = prefix, strip, keep_host, forwarded
        self.port, self.upstream, self.tls = self.server_address[1], None, None
        self.answered = []  # the path and status of each request
        if tls:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(*tls)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        tls = self.server.tls
        with (
            suppress(OSError),  # a browser drops connections as it pleases
            tls.wrap_socket(self.request, server_side=True) if tls else self.request as client,
        ):
            received = b""
            while b"\r\n\r\n" not in received:
                if not (data := client.recv(65536)):
                    return
                received += data
            head, _, body = received.partition(b"\r\n\r\n")
            self._forward(client, head.decode("latin-1"), body)

    def _forward(self, client, head, body):
        proxy = self.server
        first, *lines = head.split("\r\n")
        method, path, version = first.split()
        if not path.startswith(proxy.prefix):
            proxy.answered.append((path, 404))
            client.sendall(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
            return
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        if proxy.forwarded:
            headers["x-forwarded-host"] = headers["host"]
            headers["x-forwarded-proto"] = "https" if proxy.tls else "http"
        if not proxy.keep_host:
            headers["host"] = f"localhost:{proxy.upstream}"
        if "upgrade" not in headers:
            headers["connection"] = "close"  # one request a connection, so all that follows is only copied
        target = path.removeprefix(proxy.prefix) if proxy.strip else path
        lines = [f"{method} {target} {version}", *(f"{name}: {value}" for name, value in headers.items())]
        with socket.create_connection(("127.0.0.1", proxy.upstream)) as upstream:
            upstream.sendall("\r\n".join([*lines, "", ""]).encode("latin-1") + body)
            self._copy(client, upstream, path)

    def _copy(self, client, upstream, path):
        """Both ways on one thread, since a TLS socket must not be shared between two."""
        other, answered = {client: upstream, upstream: client}, False
        while True:
            for source in select.select(list(other), [], [])[0]:
                if not (data := source.recv(65536)):
                    if source is upstream or answered:
                        return
                    del other[client]  # a page that is closing does not wait for its beacon's answer
                    continue
                if source is upstream and not answered:
                    answered = True
                    self.server.answered.append((path, int(data.split()[1])))
                other[source].sendall(data)
