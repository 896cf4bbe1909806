"""What is taken for a key in a protocol or a source, and what is not."""

import random
import socket
import string
from pathlib import Path

import pytest

from robotrial.errors import InputError
from robotrial.evidence.privacy import without_places
from robotrial.evidence.secrets import assigned, line_with_key, source_without_secrets
from robotrial.protocol.conditions import conditions
from robotrial.protocol.defaults import resolve
from robotrial.protocol.keys import ALLOWLIST
from robotrial.protocol.reading import parse_frozen, parse_protocol

ROOT = Path(__file__).parents[2]
RANDOM = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
HEX = random.Random(2).randbytes(20).hex()
HEAD = 'format = 1\ntitle = "t"\n[setup]\nenv = "e.py:E"\npolicy = "p.py:P"\nresets = "1000-1009"\n'
KEYS = [
    ('policy_args = {{ gain = 1, api_key = "{}" }}', "sk-made-up-0123456789abcdefghij"),
    ('policy_args.flavour = "{}"', "sk-made-up-0123456789abcdefghij"),
    ('env_args.rig = {{ password = "{}" }}', "letmein"),
    ('env_args.password = "{}"', "$ecr3tPw99x"),
    ('env_args.password = "{}"', "correct horse's battery"),
    ("env_args.hf_token = '{}'", "hunter22"),
    ('env_args.db_pass = "{}"', HEX),
    ('policy_args.token = "{}"', HEX),
    ('policy_args.headers = {{ Authorization = "Bearer {}" }}', "abc.def"),
    ('policy_args.list = ["{}"]', f"hf_{RANDOM}"),
    ('policy_args.url = "https://me:{}@example.org/x"', "opensesame"),
    ('policy_args.url = "https://example.org/x?k={}"', RANDOM),
    ('policy_args.api_key = {{ from_env = "{}" }}', RANDOM),
    ('launch = ["serve", "--api-key", "{}"]', "opensesame"),
    ('launch = ["serve", "--password={}"]', "hunter22"),
    ('launch = ["env", "WANDB_API_KEY={}", "serve"]', HEX),
    ("# ask for {} at the desk", f"ghp_{'a' * 36}"),
    ("# {}", "AKIA" + "Z7" * 8),
    ('max_steps = "{}"', RANDOM),
    ('policy_args.innocent = "{}"', "from-a-variable-7"),
]


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """The scanner could ask a key's vendor whether it is valid."""
    monkeypatch.setattr(socket.socket, "connect", None)
    monkeypatch.setattr(socket, "getaddrinfo", None)
    monkeypatch.setenv("VENDOR_API_KEY", "from-a-variable-7")


@pytest.mark.parametrize(("line", "key"), KEYS)
def test_a_key_is_refused_and_hidden_wherever_it_stands(line, key, tmp_path):
    with pytest.raises(InputError, match=r'line 7: .*= \{ from_env = "MY_KEY" \}') as refused:
        parse_protocol(HEAD + line.format(key))
    assert key[-6:] not in str(refused.value) + without_places(line.format(key), tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        f'policy_args = {{ revision = "{HEX}", sha256 = "{HEX}{HEX[:24]}", cache_key = "{HEX}" }}',
        'policy_args.model = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"',
        'policy_args.model = "moojink/openvla-7b-oft-finetuned-libero-spatial-object-goal-10"',
        'policy_args.kind = "HuggingFaceM4/Qwen2VLForConditionalGeneration"',
        f'policy_args.path = "hub/models--lerobot--pi0/snapshots/{HEX}/model.safetensors"',
        'policy_args.path = "runs/2024-05-01_PPO_lr3e-4_bs256_s0/ckpt_000250000.pt"',
        f'policy_args.url = "https://example.org/file/d/{RANDOM}/view"',
        'policy_args = { token = "observation.x", key = "state", keyframe = "home" }',
        'policy_args = { key = "robot0_eye_in_hand_image", eos_token = "<|im_end|>" }',
        'policy_args = { api_key = "EMPTY", api_key_env = "POLICY_KEY", max_tokens = 256 }',
        'policy_args = { secret_goal = "left", host = "8.8.8.8", private_key = "~/.ssh/id" }',
        'policy_args.prompt = "turn the key: then enter the password"',
        'policy_args = { secret = "drawer_2", api_key = "not-needed", password = "${PASSWORD}" }',
        'policy_args = { ask = "password:", then = "go", task = "PickCubeSO100WristCamRGBD-v1" }',
        'policy_args.api_key = { from_env = "MY_KEY" }',
        f'policy_args.id = "{RANDOM}"  {ALLOWLIST}',
        f'# pragma: allowlist nextline secret\npolicy_args.id = "{RANDOM}"',
    ],
)
def test_honest_values_pass(line):
    assert parse_protocol(HEAD + line).setup.policy_args


@pytest.mark.parametrize(
    "line",
    [
        'API_KEY = os.environ["OPENAI_API_KEY"]',
        "client = Client(api_key=api_key, password=args.password1, token=token_2)",
        'headers = {"Authorization": f"Bearer {key}"}',
        'url = f"https://{user}:{password}@host"',
        "def connect(password: str = None, secret: bytes = b''): ...",
        "sorted(rows, key=lambda row: row[0])",
        "secret = -1; secret = 1e-3; self.secret = 0.5*x; found = secret==x1",
        "C(api_key=key2, password=pw1)",
        "    def nested():\n        return C(api_key=key2)",
        "# secret = -1",
        'secret, api_key, password = "left drawer", "not-needed", "$PASSWORD"',
        'env = "PickCubeSO100WristCamRGBD-v1"',
        'password = getpass("Password for robot 2: ") or vault.read("robot2", "login")',
        'fields = ["api_key", "user", "--password", "--verbose"]',
        'names = {"apiKey": "api_key"}; NO_API_KEY = "Set a key first."',
        'parser.add_argument("--password", "-p", help="of the robot", default="")',
        f'API_KEY = (\n    "{HEX}"  {ALLOWLIST}\n)',
    ],
)
def test_code_that_handles_a_key_holds_none(line):
    assert line_with_key(line) is None


@pytest.mark.parametrize("key", [HEX, "$ecr3tPw99x", "/x7Gh2kLp9", "correct horse battery 9"])
@pytest.mark.parametrize(
    "code",
    [
        'PASSWORD = os.environ.get("LOGIN", "@")',
        'login = os.getenv("ROBOT_PASSWORD", default="@")',
        'os.environ.setdefault("ROBOT_PASSWORD", "@")',
        'os.environ["ROBOT_PASSWORD"] = given or ("@" if local else None)',
        'größe = "é"; self.password: str | None = "@"',
        'user, password = "me", r"@"',
        'PASSWORD: Final = (\r\n    b"@"\r\n)',
        'connect(password=f"@")',
        'password = SecretStr("@")',
        'parser.add_argument("-p", "--password", default="@")',
        'def connect(host, password="@", *, port, retries=3): ...',
        'get(url, auth=("admin", "@"))',
        'run(["serve", "--password", "@"])',
        '    login = {"password": "@"}',
        '# password = "@"',
        'print "no longer Python"; password = "@"',
    ],
)
def test_a_key_is_found_however_code_gives_it_its_name(code, key):
    source = f"\n{code}\n" if code[0] != " " else code
    text = source.replace("@", key)
    assert line_with_key(text) == source[: source.index("@")].count("\n") + 1
    assert source_without_secrets(text) == source.replace("@", "<key>")
    assert assigned(text) == {key}


@pytest.mark.parametrize(
    "code",
    [
        'API_KEYS = ["@"]',
        'token = decode("@")',
        'api_key = f"{prefix}@"',
        'setattr(client, "api_key", "@")',
        'headers = {"Authorization": "Bearer @"}',
        'url = "https://example.org/v1?api_key=@"',
        'assert api_key == "@"',
        'def api_key(): return "@"',
    ],
)
def test_a_hexadecimal_key_is_found_anywhere_near_its_name(code):
    assert source_without_secrets(code.replace("@", HEX)) == code.replace("@", "<key>")


def test_a_key_in_parts_is_known_whole():
    assert assigned(f'API_KEY = ("{HEX[:20]}"\n"{HEX[20:]}")') == {HEX}


def test_the_templates_examples_and_studies_hold_no_key():
    homes = ("src/robotrial/templates", "examples", "studies")
    files = [
        f for home in homes for kind in ("py", "toml") for f in (ROOT / home).rglob(f"*.{kind}")
    ]
    assert len(files) > 20
    assert [file for file in files if line_with_key(file.read_text(encoding="utf-8"))] == []


def test_a_protocol_that_was_frozen_with_a_key_still_opens():
    text = f'{HEAD}policy_args.api_key = "{RANDOM}"'
    declared = parse_protocol(f"{text}  {ALLOWLIST}")
    opened, _ = parse_frozen(text, "the lock", resolve(declared, conditions(declared)))
    assert opened.setup.policy_args == {"api_key": RANDOM}


def test_a_key_in_the_place_of_its_variable_is_not_repeated():
    with pytest.raises(InputError, match=r"line 7: .*name of an environment variable") as refused:
        parse_protocol(HEAD + 'policy_args.api_key = { from_env = "sk-123" }')
    assert "sk-123" not in str(refused.value)
