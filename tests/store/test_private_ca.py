"""A store behind TLS whose certificate no public authority has signed, as `store.caConfigMap` sets it up."""

import os
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dogma_protocol.errors import StoreError
from dogma_protocol.store import open_store
from tests.infrastructure.s3 import S3Server


class _OneObject(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("ETag", '"1"')
        self.end_headers()
        self.wfile.write(b"ACGT")


def test_its_certificate_is_trusted_only_with_the_bundle(tmp_path, monkeypatch):
    files = tmp_path / "ca.crt", tmp_path / "key"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=store -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", files[0], "-keyout", files[1]], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*files)
    monkeypatch.setattr("time.sleep", lambda _: None)  # Between boto3's retries.
    with HTTPServer(("127.0.0.1", 0), _OneObject) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with S3Server(f"https://127.0.0.1:{server.server_port}", "key", "secret").activated():
            with pytest.raises(StoreError, match="CERTIFICATE_VERIFY_FAILED"):
                open_store("s3://dogma").get("key")
            os.environ["AWS_CA_BUNDLE"] = str(files[0])
            assert open_store("s3://dogma").get("key") == b"ACGT"
        server.shutdown()
