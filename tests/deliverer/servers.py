"""Real Git behind HTTPS and SSH, and a registry's token service. All listen on this machine alone."""

import base64
import ipaddress
import json
import os
import shlex
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import paramiko
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

USER, PASSWORD = "robot", "s3cr3t:wörd"
_LOGIN = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


def certificate(folder):
    """Writes tls.crt and tls.key, for 127.0.0.1."""
    key, name, now = (
        rsa.generate_private_key(65537, 2048),
        x509.Name.from_rfc4514_string("CN=test"),
        datetime.now(UTC),
    )
    made = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .add_extension(x509.BasicConstraints(True, None), True)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "tls.crt").write_bytes(made.public_bytes(pem))
    (folder / "tls.key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    return key, made


@contextmanager
def _https(folder, answer):
    """`answer` takes a request that has logged in, and gives the type and the body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_known = self.headers["Authorization"] == _LOGIN
            kind, body = answer(self) if is_known else ("text/plain", b"")
            self.send_response(200 if is_known else 401)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "tls.crt", folder / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"https://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def git_over_https(folder):
    def answer(request):
        body = request.rfile.read(int(request.headers["Content-Length"] or 0))
        while request.headers["Transfer-Encoding"] and (size := int(request.rfile.readline(), 16)):
            body += request.rfile.read(size + 2)[:-2]
        if request.headers["Transfer-Encoding"]:
            request.rfile.readline()
        env = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": request.headers["Git-Protocol"] or "",
            "REMOTE_USER": USER,
            "REQUEST_METHOD": request.command,
            "PATH_INFO": urlsplit(request.path).path,
            "QUERY_STRING": urlsplit(request.path).query,
            "CONTENT_TYPE": request.headers["Content-Type"] or "",
        }
        head, _, body = subprocess.check_output(["git", "http-backend"], input=body, env=env).partition(
            b"\r\n\r\n"
        )
        return dict(line.split(": ") for line in head.decode().splitlines())["Content-Type"], body

    certificate(folder)
    return _https(folder, answer)


def registry_tokens(folder):
    """Grants exactly the scope that is asked for, so that a token for pulling does not push."""
    key, made = certificate(folder)

    def encoded(data):
        return base64.urlsafe_b64encode(data if isinstance(data, bytes) else json.dumps(data).encode()).strip(
            b"="
        )

    def answer(request):
        scopes = [scope.split(":") for scope in parse_qs(urlsplit(request.path).query).get("scope", [])]
        access = [
            {"type": kind, "name": name, "actions": actions.split(",")} for kind, name, actions in scopes
        ]
        chain = [base64.b64encode(made.public_bytes(serialization.Encoding.DER)).decode()]
        claims = {"iss": "test", "aud": "test", "exp": int(time.time()) + 300, "access": access}
        signed = encoded({"typ": "JWT", "alg": "RS256", "x5c": chain}) + b"." + encoded(claims)
        token = signed + b"." + encoded(key.sign(signed, padding.PKCS1v15(), hashes.SHA256()))
        return "application/json", json.dumps({"token": token.decode()}).encode()

    return _https(folder, answer)


@contextmanager
def git_over_ssh(folder, authorized):
    """Yields its port and its line for known_hosts. It runs Git's two services, on repositories in `folder`."""
    host_key = paramiko.ECDSAKey.generate()

    def serve(channel, service, path):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen(
            ["git", service.removeprefix("git-"), folder / path.strip("/")], **pipes
        ) as git:

            def feed():
                with suppress(OSError, ValueError), git.stdin:
                    while data := channel.recv(65536):
                        git.stdin.write(data)

            threading.Thread(target=feed, daemon=True).start()
            with suppress(OSError, EOFError), channel:
                while data := git.stdout.read(65536):
                    channel.sendall(data)

    class Policy(paramiko.ServerInterface):
        def check_auth_publickey(self, username, key):
            return paramiko.AUTH_SUCCESSFUL if key.get_base64() in authorized else paramiko.AUTH_FAILED

        def check_channel_request(self, kind, chanid):
            return paramiko.OPEN_SUCCEEDED

        def check_channel_exec_request(self, channel, command):
            service, path = shlex.split(command.decode())
            if service not in ("git-upload-pack", "git-receive-pack"):
                return False
            threading.Thread(target=serve, args=(channel, service, path), daemon=True).start()
            return True

    def accept():
        with suppress(OSError):
            while True:
                transport = paramiko.Transport(listener.accept()[0])
                transport.add_server_key(host_key)
                transport.start_server(threading.Event(), Policy())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        port = listener.getsockname()[1]
        yield port, f"# a comment\n[127.0.0.1]:{port} {host_key.get_name()} {host_key.get_base64()}"
