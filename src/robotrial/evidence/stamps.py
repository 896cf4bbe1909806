"""stamps/: RFC 3161 replies, in each of which an authority signs a time for one of the digests.

Each file is the reply as it came, named `DIGEST-N.tsr`. Reading one takes the extra `stamp`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from robotrial.errors import EvidenceError, InputError, shortened
from robotrial.evidence.folder import Folder

if TYPE_CHECKING:
    from cryptography.x509 import Certificate
    from rfc3161_client import TimeStampResponse

FOLDER = "stamps"
LARGEST_TOKEN = 1_000_000  # bytes
LARGEST_CERTIFICATES = 10_000_000  # bytes

_NAME = re.compile(r"([0-9a-f]{64})-\d+\.tsr")
_SHA256 = "2.16.840.1.101.3.4.2.1"
# The last element with each tag in turn: reply, token, content, SignedData, certificates.
_TO_CERTIFICATES = (0x30, 0x30, 0xA0, 0x30, 0xA0)


@dataclass(frozen=True)
class Token:
    """What a reply says. Until `require_signed` has passed, anyone may have written it."""

    digest: str
    time: datetime
    nonce: int | None
    signer: Certificate
    response: TimeStampResponse

    @property
    def authority(self) -> str:
        """The name in the signer's certificate."""
        from cryptography.x509 import NameOID

        subject = self.signer.subject
        kinds = NameOID.COMMON_NAME, NameOID.ORGANIZATION_NAME
        names = [str(a.value) for kind in kinds for a in subject.get_attributes_for_oid(kind)]
        return shortened(", ".join(names) or subject.rfc4514_string(), 200)

    def require_signed(self, trusted: Sequence[Certificate]) -> None:
        """By a certificate for timestamps that leads to a trusted root, all valid at its time."""
        from rfc3161_client import VerificationError, VerifierBuilder

        verifier = VerifierBuilder(roots=list(trusted)).build()
        try:
            verifier.verify(self.response, bytes.fromhex(self.digest))
        except (VerificationError, ValueError) as error:
            raise EvidenceError(_reason(error)) from None


def _reason(error: Exception) -> str:
    """The library prints OpenSSL's whole stack of errors, with source files and line numbers."""
    said = re.findall(r'(?:reason: "|Verify error: ?)([^"]+)"', str(error))
    return said[-1] if said else shortened(str(error), 300)


def decode(content: bytes) -> Token:
    """The error's text reads on from "The reply ..."."""
    from cryptography.x509 import InvalidVersion, load_der_x509_certificate
    from rfc3161_client import decode_timestamp_response

    try:
        response = decode_timestamp_response(_in_order(content))
        if response.status:
            said = shortened(" ".join(response.status_string), 300).rstrip(".")
            raise EvidenceError(
                f"grants no stamp (status {response.status}): {said or 'no reason'}"
            )
        info, signed = response.tst_info, response.signed_data
        if info.message_imprint.hash_algorithm.dotted_string != _SHA256:
            raise EvidenceError("is not for a SHA-256 digest")
        named = [(signer.issuer, signer.serial_number) for signer in signed.signer_infos]
        certificates = map(load_der_x509_certificate, signed.certificates)
        # Anyone can add certificates, so a second match could lend the signature another name.
        signers = [c for c in certificates if [(c.issuer, c.serial_number)] == named]
        if len(signers) != 1:
            raise EvidenceError("does not hold the certificate of exactly one signer")
        digest, time = info.message_imprint.message.hex(), info.gen_time.astimezone(UTC)
        token = Token(digest, time, info.nonce, signers[0], response)
        _ = token.authority  # Names are parsed on first use.
    except (ValueError, TypeError, KeyError, InvalidVersion):
        raise EvidenceError("is not an RFC 3161 timestamp") from None
    return token


def _in_order(reply: bytes) -> bytes:
    """With its certificates sorted, which the signature does not cover. The library refuses any
    other order, and OpenSSL, for one, writes them in the order of the chain."""
    start, end = 0, len(reply)
    for tag in _TO_CERTIFICATES:
        inner = [
            (body, stop) for at, body, stop in _elements(reply, start, end) if reply[at] == tag
        ]
        if not inner:
            return reply
        start, end = inner[-1]
    certificates = sorted(reply[at:stop] for at, _, stop in _elements(reply, start, end))
    return reply[:start] + b"".join(certificates) + reply[end:]


def _elements(der: bytes, at: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Where each element between two offsets begins, where its content does, and where it ends."""
    while at + 1 < min(end, len(der)):
        length, body = der[at + 1], at + 2
        if length > 0x7F:
            body += length - 0x80
            length = int.from_bytes(der[at + 2 : body])
        yield at, body, body + length
        at = body + length


def stamp_files(folder: Folder) -> dict[Path, str | None]:
    """Each with the digest that its name gives, if it does."""
    paths = sorted((folder.path / FOLDER).glob("[!.]*.tsr"))
    return {path: match[1] if (match := _NAME.fullmatch(path.name)) else None for path in paths}


def unused_path(folder: Folder, digest: str) -> Path:
    """Where the next stamp of this digest goes."""
    paths = (folder.path / FOLDER / f"{digest}-{number}.tsr" for number in count(1))
    return next(path for path in paths if not path.exists())


def read_token(path: Path) -> Token:
    """The content of a stamp's file, whose signature is not yet checked."""
    if not path.is_file() or path.stat().st_size > LARGEST_TOKEN:
        raise EvidenceError("is not an RFC 3161 timestamp")
    return decode(path.read_bytes())


def read_certificates(path: Path) -> list[Certificate]:
    """Any number as PEM, or one as DER."""
    from cryptography import x509

    mend = "Give the authority's root certificate, as PEM or DER."
    if not path.is_file() or path.stat().st_size > LARGEST_CERTIFICATES:
        raise InputError(f"{path} is no file of up to {LARGEST_CERTIFICATES:,} bytes. {mend}")
    content = path.read_bytes()
    try:
        if b"-----BEGIN" in content:
            return x509.load_pem_x509_certificates(content)
        return [x509.load_der_x509_certificate(content)]
    except (ValueError, x509.InvalidVersion):
        raise InputError(f"{path} holds no certificate. {mend}") from None
