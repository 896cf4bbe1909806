"""A timestamp authority on loopback: `openssl ts` signs, with certificates that are made here."""

import subprocess
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

PEM = serialization.Encoding.PEM
SETTINGS = """
[tsa]
default_tsa = own
[own]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
certs = chain.pem
signer_digest = sha256
default_policy = 1.2.3.4
digests = {digests}
ess_cert_id_alg = sha256
"""


def certificate(name, key, issuer=None, *, signs_time=False, days=(-1, 1), serial=None):
    """`issuer` is a certificate and its key. `days` is when it is valid, counted from now."""
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    above, signing = (issuer[0].subject, issuer[1]) if issuer else (subject, key)
    start, end = (datetime.now(UTC) + timedelta(days=day) for day in days)
    builder = x509.CertificateBuilder(
        above, subject, key.public_key(), serial or x509.random_serial_number(), start, end
    ).add_extension(x509.BasicConstraints(not signs_time, None), critical=True)
    for identifier in (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signing.public_key()),
    ):
        builder = builder.add_extension(identifier, critical=False)
    if signs_time:
        usage = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING])
        builder = builder.add_extension(usage, critical=True)
    return builder.sign(signing, hashes.SHA256()), key


def new_key(kind="ec"):
    if kind == "rsa":
        return rsa.generate_private_key(65537, 2048)
    return ec.generate_private_key(ec.SECP256R1())


class Authority:
    """Its replies carry its whole chain, the root included, which must earn that no trust."""

    def __init__(
        self,
        folder,
        kind="ec",
        *,
        name="Test Clock",
        intermediate=False,
        days=(-1, 1),
        issuer_days=(-9, 9),
        digests="sha256",
    ):
        folder.mkdir()
        self.folder, self.root, self.requests = folder, folder / "root.pem", []
        chain = [certificate("Test Root", new_key(kind), days=(-9, 9))]
        if intermediate:
            chain.append(certificate("Test Issuer", new_key(kind), chain[0], days=issuer_days))
        self.signer, key = certificate(name, new_key(kind), chain[-1], signs_time=True, days=days)
        self.issuer = chain[-1]
        self.root.write_bytes(chain[0][0].public_bytes(PEM))
        (folder / "chain.pem").write_bytes(b"".join(c.public_bytes(PEM) for c, _ in chain))
        (folder / "signer.pem").write_bytes(self.signer.public_bytes(PEM))
        (folder / "signer.key").write_bytes(
            key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        (folder / "tsa.cnf").write_text(SETTINGS.format(digests=digests))

    def reply(self, query):
        (self.folder / "query").write_bytes(query)
        return self.openssl("-reply", "-config", "tsa.cnf", "-queryfile", "query")

    def openssl(self, *arguments):
        command = ["openssl", "ts", *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, check=True).stdout

    @contextmanager
    def serving(self, answer=None):
        """Gives its URL. `answer(handler, query)` may give another reply, or write one itself."""
        authority = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                query = self.rfile.read(int(self.headers["Content-Length"]))
                authority.requests.append((self.path, self.headers, query))
                if reply := answer(self, query) if answer else authority.reply(query):
                    self.send_response(200)
                    self.end_headers()
                    self.wfile.write(reply)

            def log_message(self, *_):
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/tsr"
            finally:
                server.shutdown()
