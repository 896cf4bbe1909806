"""`suite = ...`, with a toy suite that is installed as a stranger's would be."""

import subprocess
import sys

import pytest

import toy_suite
from robotrial import extensions
from robotrial.errors import InputError
from robotrial.protocol.conditions import conditions
from robotrial.protocol.defaults import by_todays_defaults, resolve
from robotrial.protocol.reading import parse_frozen, parse_protocol
from robotrial.protocol.suites import changes, suite_named
from robotrial.running.environments import make_env

BUNDLED = [
    f"{benchmark}/{name}"
    for benchmark in extensions.installed(extensions.SUITES)
    for name in extensions.suites(benchmark)
]


@pytest.fixture
def site(tmp_path, monkeypatch):
    yield from toy_suite.installed(tmp_path, monkeypatch)


def text(top="", setup="", rest="", suite="toy/walks"):
    head = f'format = 1\ntitle = "t"\nsuite = "{suite}"\n{top}\n'
    return f'{head}[setup]\npolicy = "constant"\n{setup}\n{rest}\n'


def setups(**parts):
    return {c.name: c.setup for c in conditions(parse_protocol(text(**parts)))}


def test_one_line_gives_each_task_its_keys(site):
    near, far = setups().values()
    assert (near.env, near.max_steps, far.max_steps) == ("toy_line:Walk", 6, 9)
    assert near.env_args == {"goal": 2, "instruction": "walk right", "stop_at_success": True}
    assert (far.resets, far.pilot_resets, far.success_when) == (tuple(range(6)), (), "any_step")


def test_tasks_narrows_and_orders_a_suite(site):
    assert list(setups()) == ["near", "far"]
    assert list(setups(top='tasks = "far"')) == ["far"]
    assert list(setups(top='tasks = ["far", "near"]')) == ["far", "near"]


def test_setup_overrides_the_suite_and_any_level_overrides_both(site):
    found = setups(
        setup='max_steps = 20\nenv_args.instruction = "go"',
        rest='[factors.policy.a]\n[factors.policy.b]\nresets = "1-2"\n'
        "[factors.task.far]\nmax_steps = 30",
    )
    assert [s.max_steps for s in found.values()] == [20, 30, 20, 30]
    assert [len(s.resets) for s in found.values()] == [6, 6, 2, 2]
    assert [(s.env_args["goal"], s.env_args["instruction"]) for s in found.values()] == [
        (2, "go"),
        (-5, "go"),
    ] * 2


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"suite": "toy/walk"}, 'line 3: suite: "toy/walk" is no .* Did you mean "toy/walks"'),
        ({"suite": "MT10"}, "metaworld/MT10"),
        ({"top": 'tasks = ["nera"]'}, 'line 4: .* not a task of toy/walks. Did you mean "near"'),
        ({"top": 'tasks = ["far", "far"]'}, "listed twice"),
        ({"rest": "[factors.task.fra]"}, 'line 8: .* Did you mean "far"'),
        ({"top": 'tasks = "near"', "rest": "[factors.task.far]"}, 'leaves "far" out'),
        ({"setup": 'resets = "0-7"'}, "line 7: .* stores the starts 0-5, and has none for 6-7"),
        ({"setup": "pilot_resets = [9]"}, "has none for 9"),
        ({"setup": 'success_when = "last_step"'}, "line 7: .* env_args.stop_at_success = false"),
        ({"setup": 'success = "reward > 3"'}, "line 7: .* env_args.stop_at_success = false"),
    ],
)
def test_a_mistake_is_told_with_its_line_and_mend(site, parts, message):
    with pytest.raises(InputError, match=message):
        setups(**parts)


@pytest.mark.parametrize(
    "setup",
    [
        'success_when = "last_step"\nenv_args.stop_at_success = false',
        'success = "reward > 3"\nenv_args.stop_at_success = true',
        'success_when = "any_step"',
        'resets = "0-3"\npilot_resets = "4-5"',
        'env = "mine.py:make"\nresets = "0-99"',
    ],
)
def test_an_override_that_can_be_honoured_is_taken(site, setup):
    assert len(setups(setup=setup)) == 2


@pytest.mark.parametrize(
    ("line", "message"),
    [('tasks = ["a"]', "Add suite = "), ('suite = { name = "a", tasks = {} }', "Name one")],
)
def test_tasks_need_a_suite_and_a_suite_is_a_name(line, message):
    with pytest.raises(InputError, match=message):
        parse_protocol(f'format = 1\ntitle = "t"\n{line}')


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ('TASKS["far"]["policy"] = "random"', "sets policy"),
        ('TASKS["far"]["max_steps"] = 0', "fault at max_steps"),
        ("TASKS.clear()", "has no tasks"),
        ('SUITES = {"walks": TASKS}', "must be a dict from names"),
    ],
)
def test_a_faulty_suite_is_blamed_on_its_package(site, edit, message):
    toy_suite.release(site, edit)
    with pytest.raises(InputError, match=f"{message}.*Mend that package"):
        setups()


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        ("", None),
        ('TASKS["far"]["max_steps"] = 99', "another max_steps today for far"),
        ('TASKS["new"] = TASKS["far"]', "more tasks today: new"),
        ('del TASKS["far"]', "another env today for far"),
        (None, "not installed"),
    ],
)
def test_a_frozen_protocol_keeps_its_suite_whatever_is_installed(site, edit, said):
    written = text(rest="[factors.task.far]\ntimeout_s = 9")
    draft = parse_protocol(written)
    values = resolve(draft, conditions(draft))
    toy_suite.release(site, edit)
    frozen, resolved = parse_frozen(written, "lock", values)
    assert resolve(frozen, resolved) == resolve(frozen, conditions(frozen)) == values
    assert by_todays_defaults(written, frozen.suite) == values
    assert parse_protocol(written, suite=frozen.suite) == draft
    found = " ".join(changes(frozen.suite, frozen.factors["task"]))
    assert said in found if said else not found


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_suite_answers_every_check_itself(name):
    found = setups(suite=name)
    assert len(found) == len(suite_named(name).tasks)
    for setup in found.values():
        assert setup.max_steps
        assert setup.success_when
        assert setup.out_of_range
        assert setup.env_args["instruction"]


def test_the_bundled_suites_have_their_benchmarks_sizes():
    sizes = {"metaworld/MT10": 10, "metaworld/MT50": 50, "libero/10": 10, "libero/90": 90}
    assert {name: len(suite_named(name).tasks) for name in sizes} == sizes


def test_reading_a_protocol_imports_no_simulator():
    script = (
        "import sys\nfrom robotrial.protocol.suites import suite_named\n"
        f"for name in {BUNDLED}: suite_named(name)\n"
        "print(*{'mujoco', 'torch', 'metaworld', 'robosuite'} & sys.modules.keys())"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not ran.stdout.strip()


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [
        ("metaworld/MT10", "metaworld", "metaworld"),
        ("fetch/all", "gymnasium_robotics", "gymnasium-robotics"),
        ("robosuite/one-arm", "robosuite", "robosuite"),
        ("libero/goal", "libero", "hf-libero"),
        ("maniskill/tabletop", "mani_skill", "mani-skill"),
    ],
)
def test_a_missing_simulator_gives_the_install_command(name, module, package, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    setup = next(iter(setups(suite=name).values()))
    with pytest.raises(InputError, match=f"pip install {package}`"):
        make_env(setup.env, setup.env_args)
