import base64
import json
import re
import shutil
import threading
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from authority import Authority, certificate, new_key
from robotrial import InputError, errors
from robotrial.evidence.folder import Folder
from robotrial.evidence.history import History
from robotrial.evidence.stamps import LARGEST_TOKEN, read_token
from robotrial.report.caveats import made_from_lost_entries
from toy_study import edit, entries, forge, robotrial

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "authority")


def stamped(study, authority, answer=None):
    with authority.serving(answer) as url:
        return study.stamp(url)


def found(study, *trust):
    return [(c.status, c.detail) for c in study.verify(trust=trust).checks if c.name == "stamp"]


def top(study):
    page = study.report().read_text(encoding="utf-8")
    return unescape(re.search("<header>.*</header>", page, re.S)[0])


@pytest.mark.parametrize(("kind", "intermediate"), [("rsa", False), ("ec", True)])
def test_a_stamp_of_the_freeze_passes_here_and_with_openssl(frozen, tmp_path, kind, intermediate):
    authority = Authority(tmp_path / "authority", kind, intermediate=intermediate)
    stamp = stamped(frozen, authority)
    assert (stamp.digest, stamp.authority) == (frozen.status().ledger_digest, "Test Clock")
    assert stamp.covers == "the freeze, before any outcome"
    der = tmp_path / "root.der"
    root = x509.load_pem_x509_certificate(authority.root.read_bytes())
    der.write_bytes(root.public_bytes(Encoding.DER))
    for trusted in (authority.root, der):
        assert [status for status, _ in found(frozen, trusted)] == ["pass"]
    assert [status for status, _ in found(frozen)] == ["not checked"]
    check = ("-verify", "-digest", stamp.digest, "-in", stamp.path, "-CAfile", authority.root)
    assert b"Verification: OK" in authority.openssl(*check)
    when = stamp.time[:19].replace("T", " ")
    assert f'"Test Clock" vouches that by {when} UTC the study held the freeze,' in top(frozen)
    assert "This page has not checked who signed" in top(frozen)


@pytest.mark.usefixtures("same_tryout")
def test_each_stamp_says_what_it_covers(frozen, authority, tmp_path):
    other = Authority(tmp_path / "other", name="<b>Other</b>")
    stamped(frozen, authority)
    edit(frozen.path / "protocol.toml", "lower > 0", "lower > 0.01")
    frozen.amend("A margin.")
    frozen.run()
    with authority.serving() as url:
        done = robotrial("stamp", frozen.path, "--authority", url, "--json")
    assert json.loads(done.stdout)["covers"] == "the freeze, 1 amendment and 40 of 40 outcomes"
    stamped(frozen, other)
    assert "before any outcome. That does not cover 1 later amendment." in top(frozen)
    assert "<b>Other" not in frozen.report().read_text(encoding="utf-8")
    assert sorted(s for s, _ in found(frozen, authority.root)) == ["fail", "pass", "pass"]
    done = robotrial("verify", frozen.path, "--trust", authority.root, "--trust", other.root)
    assert (done.returncode, done.stdout.count("The signature is valid.")) == (0, 3)


def test_only_the_digest_is_sent_and_no_login_is_kept(frozen, authority):
    with authority.serving() as url:
        stamp = frozen.stamp(url.replace("//", "//me:s%40cret@") + "?key=hush")
    [(path, headers, query)] = authority.requests
    assert path == "/tsr?key=hush"
    assert headers["Authorization"] == f"Basic {base64.b64encode(b'me:s@cret').decode()}"
    assert bytes.fromhex(stamp.digest) in query
    assert len(query) < 80
    frozen.report()
    kept = b"".join(file.read_bytes() for file in frozen.path.rglob("*") if file.is_file())
    assert not re.search(rb"s%40cret|s@cret|hush|127\.0\.0\.1", kept + repr(stamp).encode())


def http(status, **headers):
    def answer(handler, _):
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name, value)
        handler.end_headers()

    return answer


def test_a_reply_that_is_no_stamp_of_this_request_is_not_kept(frozen, authority, tmp_path):
    def for_another_query(digest, *options):
        query = authority.openssl("-query", "-sha256", "-digest", digest, *options)
        return lambda *_: authority.reply(query)

    refusing = Authority(tmp_path / "refusing", digests="sha512")
    expired = Authority(tmp_path / "expired", days=(-3, -2))
    digest = frozen.status().ledger_digest
    for answer, message in (
        (lambda _, query: refusing.reply(query), "grants no stamp .status 2.: Message digest"),
        (lambda _, query: expired.reply(query), "certificate that has expired"),
        (for_another_query("ab" * 32, "-cert"), "is for another digest"),
        (for_another_query(digest, "-cert"), "answers another request"),
        (for_another_query(digest), "does not hold the certificate"),
        (lambda *_: b"<html>Hello</html>", "is not an RFC 3161 timestamp"),
        (lambda *_: bytes(LARGEST_TOKEN + 1), "larger than the limit"),
        (lambda *_: None, "cannot be reached"),
        (http(503), "HTTP status 503"),
        (http(302, Location="/elsewhere"), "HTTP status 302"),
    ):
        with authority.serving(answer) as url, pytest.raises(InputError, match=message) as refused:
            frozen.stamp(url.replace("//", "//me:hush@") + "?key=hush")
        assert "hush" not in str(refused.value)
    assert not (frozen.path / "stamps").exists()


@pytest.mark.parametrize("drip", [b"", b"H"])
def test_a_silent_or_dripping_authority_is_given_up(frozen, authority, monkeypatch, drip):
    monkeypatch.setattr("robotrial.study.stamp.PATIENCE_S", 0.2)
    over = threading.Event()

    def answer(handler, _):
        while not over.wait(0.02):
            handler.wfile.write(drip)

    with authority.serving(answer) as url:
        try:
            with pytest.raises(InputError, match=r"no answer within 0\.2 seconds"):
                frozen.stamp(url)
        finally:
            over.set()


@pytest.mark.parametrize("url", ["file:///hush", "me:hush@clock", "http://", "http://me:hush@:x"])
def test_what_is_no_web_address_is_refused_and_not_repeated(frozen, url):
    with pytest.raises(InputError, match="is not a URL") as refused:
        frozen.stamp(url)
    assert "hush" not in str(refused.value)


def test_a_wrong_root_an_expired_issuer_and_an_altered_time_fail(frozen, authority, tmp_path):
    assert found(frozen, authority.root) == [
        ("fail", "--trust was given, and there is no stamp in stamps/.")
    ]
    lapsed = Authority(tmp_path / "lapsed", intermediate=True, issuer_days=(-3, -2))
    stamp = stamped(frozen, lapsed)
    assert "certificate has expired" in found(frozen, lapsed.root)[0][1]
    stamp.path.unlink()

    stamp = stamped(frozen, authority)
    assert found(frozen, lapsed.root)[0][0] == "fail"
    time = datetime.fromisoformat(stamp.time)
    times = (f"{t:%Y%m%d%H%M%S}Z".encode() for t in (time, time - timedelta(hours=1)))
    stamp.path.write_bytes(stamp.path.read_bytes().replace(*times))
    assert read_token(stamp.path).time < time
    assert found(frozen, authority.root)[0][0] == "fail"
    stamp.path.write_bytes(stamp.path.read_bytes()[:-9])
    assert found(frozen)[0][0] == "fail"
    with pytest.raises(InputError, match="holds no certificate"):
        frozen.verify(trust=stamp.path)


def test_an_added_certificate_cannot_lend_the_signer_another_name(frozen, authority):
    serial = authority.signer.serial_number
    false_issuer = authority.issuer[0], new_key()
    twin, _ = certificate("Famous", new_key(), false_issuer, signs_time=True, serial=serial)
    (authority.folder / "chain.pem").write_bytes(twin.public_bytes(Encoding.PEM))
    with pytest.raises(InputError, match="exactly one signer"):
        stamped(frozen, authority)


def test_a_stamp_of_entries_that_are_gone_fails_even_renamed(finished, authority, monkeypatch):
    stamp, ledger = stamped(finished, authority), finished.path / "trials.jsonl"
    ledger.write_text("".join(ledger.read_text().splitlines(keepends=True)[:-1]))
    (finished.path / "report.html").unlink()
    lost = made_from_lost_entries(History(Folder(finished.path)))
    assert list(lost) == [f"stamps/{stamp.path.name}"]
    with monkeypatch.context() as patch:
        patch.setitem(errors.EXTRAS, "stamp", ("not_installed",))
        assert found(finished)[0][0] == "fail"
    stamp.path.rename(stamp.path.with_name(f"{finished.status().ledger_digest}-1.tsr"))
    assert found(finished)[0][0] == "fail"
    assert "is not in the ledger" in top(finished)
    assert "vouches" not in top(finished)


def test_without_the_extra_a_stamped_study_is_still_read(frozen, authority, monkeypatch):
    stamped(frozen, authority)
    monkeypatch.setitem(errors.EXTRAS, "stamp", ("not_installed",))
    assert found(frozen)[0][0] == "not checked"
    assert "needs the stamp extra" in top(frozen)
    with pytest.raises(InputError, match="needs the stamp extra"):
        frozen.verify(trust=authority.root)


@pytest.mark.parametrize(
    ("hours", "lines", "message"),
    [(-1, 1, "line 3 is dated .*, before the stamp"), (1, 3, "line 1 is dated .*, after the st")],
)
def test_a_ledger_time_that_contradicts_a_stamp_is_told(finished, authority, hours, lines, message):
    time = (datetime.now(UTC) + timedelta(hours=hours)).isoformat()
    forged = [entry | {"time": time} for entry in entries(finished.path)]
    forge(finished.path, forged[:lines])
    assert len(stamped(finished, authority).notes) == (hours > 0)
    forge(finished.path, forged)
    [(status, detail)] = found(finished, authority.root)
    assert status == "not checked"
    for text in (detail, top(finished)):
        assert re.search(message, text)
        assert "before any outcome" not in text
