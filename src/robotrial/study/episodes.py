"""The single trials of a report, with films or recordings of the episodes that its rule chose.

A film is made by giving a trial's recorded actions to its environment again, and is kept only if
the states repeat. Unasked, that is done only with an environment of robotrial's own, in an empty
folder, so that nothing of a stranger's study is run.
"""

import io
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from robotrial.analysis.results import Results
from robotrial.errors import EvidenceError, InputError, counted, printable
from robotrial.evidence.folder import write_whole
from robotrial.evidence.history import History
from robotrial.extensions import declaration, namespace_of
from robotrial.operator.recordings import MEDIA_TYPES
from robotrial.protocol.arguments import variable_of
from robotrial.protocol.schema import Setup
from robotrial.report import Dossier
from robotrial.report.episodes import Choice, chosen, rule
from robotrial.report.exhibits import Episodes, Footage, Scene, ShownTrial
from robotrial.report.plots import MOST_PLOTTED, MOST_POINTS, plots
from robotrial.report.trials import (
    MOST_TRIALS,
    by_interest,
    grid,
    shown_trials,
    start_word,
    trial_list,
)
from robotrial.running import pool
from robotrial.running.filming import STRIP_FRAMES, USUAL_RATE_HZ, Shot, Strip, strip_steps
from robotrial.running.messages import Fault
from robotrial.running.pool import one_by_one, run_jobs
from robotrial.running.progress import progress
from robotrial.running.recipe import Recipe
from robotrial.study.replay import shot
from robotrial.trials.evidence import Evidence
from robotrial.trials.jobs import frozen_recipes, require_unchanged

MOST_BYTES = 4_500_000  # of footage, which takes a third more in the page
LARGEST_RECORDING = MOST_BYTES // 2  # so that two can stand side by side
MOST_FILMING_S = 60
MOST_WORKERS = 4
FILM_COMMAND = "robotrial report . --film"


def with_trials(dossier: Dossier, evidence: Evidence, found: Results, film: bool | None) -> Dossier:
    """The dossier with its table and grid of trials, and its episodes.

    `film` is whether to run the environments for films that are lacking. None runs bundled ones,
    and False keeps every picture out of the page.
    """
    history, start = evidence.history, start_word(evidence.history)
    if not (trials := shown_trials(history, amended=found.amended is not None)):
        return dossier
    traced = {n for n in trials if evidence.has_traces and _has_trace(history, n)}
    for number, trial in trials.items():
        if trial.recording and not (history.folder.path / trial.recording).is_file():
            trials[number] = replace(trial, recording="")
    recorded = {
        number for number, trial in trials.items() if film is not False and _fits(history, trial)
    }
    candidates = {number: trials[number] for number in sorted(recorded or traced)}
    choices = chosen(start, candidates, dossier.disagreements)
    watched = [number for choice in choices for number in choice.trials]
    listed = list(dict.fromkeys((*watched, *by_interest(trials))))[:MOST_TRIALS]
    drawn = plots(history, [number for number in listed if number in traced][:MOST_PLOTTED])
    trials |= {n: replace(trials[n], plots=own) for n, own in drawn.items()}
    notes = []
    if widths := {plot.steps for own in drawn.values() for plot in own}:
        width = counted(max(widths), "step") if len(widths) == 1 else "its task's longest episode"
        notes.append(
            f"A plot follows one channel of the trace, at up to {MOST_POINTS} steps, and the "
            f"number is its last value. Its width stands for {width}, and its height for that "
            "channel's range over the plots of its task."
        )
    if len(drawn) < len(traced.intersection(listed)):
        notes.append(f"Only {MOST_PLOTTED} trials have plots, and failures come first.")
    if found.amended:
        notes.append("Outcomes are as first recorded, before any amended rule.")
    return replace(
        dossier,
        episodes=_episodes(history, trials, choices, film),
        grid=grid(history, trials, listed),
        trials=trial_list(start, trials, listed, notes),
    )


def offers_films(dossier: Dossier) -> bool:
    """Whether a report lacks films that `report --film` could add."""
    return dossier.episodes is not None and FILM_COMMAND in dossier.episodes.commands


def _has_trace(history: History, number: int) -> bool:
    return bool((outcome := history.outcomes.get(number)) and outcome.trace)


def _fits(history: History, trial: ShownTrial) -> bool:
    path = history.folder.path / trial.recording
    return bool(trial.recording) and path.stat().st_size <= LARGEST_RECORDING


def _episodes(
    history: History, trials: Mapping[int, ShownTrial], choices: Sequence[Choice], film: bool | None
) -> Episodes | None:
    numbers = [number for choice in choices for number in choice.trials]
    if film is False:
        scenes, notes = _scenes(history, trials, choices, {})
        return Episodes(scenes=scenes, notes=tuple(notes)) if choices else None
    if history.current.protocol.operator:
        return _recorded(history, trials, choices)
    if not choices:
        lacking = "No episode can be shown, as this copy of the study has no traces."
        return Episodes(scenes=(), notes=(lacking,)) if history.outcomes else None
    lacking_films = [number for number in numbers if _stored(history, number) is None]
    due = [n for n in lacking_films if film or _is_bundled(_setup(history, n))]
    fault = _film(history, due) if due else None
    if fault:
        print(printable(f"The report lacks films of its episodes: {fault}"), file=sys.stderr)
    films = {number: stored for number in numbers if (stored := _stored(history, number))}
    scenes, notes = _scenes(history, trials, choices, films)
    if films:
        notes.append(
            f"A film has up to {STRIP_FRAMES} frames. It was made by giving the recorded actions "
            "to the environment again, where they gave the recorded states. It is no evidence: "
            "verify does not check pictures."
        )
    missing = len(numbers) - len(films)
    if missing and due:
        why = "could not be filmed on this machine" if fault else "took too long to film"
        notes.append(f"Of these episodes, {missing} {why}.")
    episodes = Episodes(scenes=scenes, notes=tuple(notes))
    if fault or not _is_unchanged(history):
        return episodes
    if missing:
        offer = (
            'If the environment takes render_mode="rgb_array", the command below adds films. '
            "Run it in the study's folder, which must have traces/, and only if you trust its code."
        )
        return replace(episodes, offer=offer, commands=(FILM_COMMAND,))
    has_failures = any(trial.status == "failure" for trial in trials.values())
    commands = [" --beside ".join(map(str, choices[0].trials)), *["--failures"] * has_failures]
    return replace(
        episodes,
        offer="For a video of any trial, or of every failure, run this in the study's folder. It "
        "needs the folder traces/, which a published copy may lack.",
        commands=tuple(f"robotrial replay . {words}" for words in commands),
    )


def _recorded(
    history: History, trials: Mapping[int, ShownTrial], choices: Sequence[Choice]
) -> Episodes | None:
    """An operator's recordings, which were checked against the ledger with all the evidence."""
    recordings = {
        number: Footage(media_type=MEDIA_TYPES[path.suffix[1:]], content=path.read_bytes())
        for choice in choices
        for number in choice.trials
        if _fits(history, trials[number])
        for path in [history.folder.path / trials[number].recording]
    }
    scenes, notes = _scenes(history, trials, choices, recordings)
    if large := sum(bool(t.recording) and not _fits(history, t) for t in trials.values()):
        notes.append(
            f"Recordings of over {LARGEST_RECORDING / 1e6:g} MB do not fit into the page, which "
            f"leaves out {large:,}. The table of trials links to each in the study's folder."
        )
    return Episodes(scenes=scenes, notes=tuple(notes)) if notes else None


def _scenes(
    history: History,
    trials: Mapping[int, ShownTrial],
    choices: Sequence[Choice],
    footage: Mapping[int, Footage],
) -> tuple[tuple[Scene, ...], list[str]]:
    """The scenes with as much footage as has room, and the notes that say how they were chosen."""
    scenes, room, left_out = [], MOST_BYTES, 0
    for title, numbers in choices:
        own = {number: footage[number] for number in numbers if number in footage}
        if (size := sum(len(piece.content) for piece in own.values())) > room:
            left_out, own, size = left_out + len(own), {}, 0
        room -= size
        apparatus = history.current.lock.apparatus[history.current.trials[numbers[0]].condition]
        episodes = tuple((trials[number], own.get(number)) for number in numbers)
        rate_hz = apparatus.rate_hz or USUAL_RATE_HZ
        scenes.append(Scene(title=title, episodes=episodes, rate_hz=rate_hz))
    notes = [rule(start_word(history))] if scenes else []
    if left_out:
        notes.append(f"The page has no room for the pictures of {counted(left_out, 'episode')}.")
    return tuple(scenes), notes


def _is_unchanged(history: History) -> bool:
    try:
        require_unchanged(history, checkpoints=False)
    except EvidenceError:
        return False
    return True


def _setup(history: History, number: int) -> Setup:
    return history.current.conditions[history.current.trials[number].condition].setup


def _is_bundled(setup: Setup) -> bool:
    """Whether its episodes can be played by robotrial's own code alone, from plain arguments."""
    point = None if ":" in setup.env else namespace_of(setup.env)
    is_ours = point and point.module.partition(".")[0] == "robotrial" and declaration(setup.env)
    return bool(is_ours) and setup.seed_hook in (None, "global") and _is_plain(setup.env_args)


def _is_plain(value: object) -> bool:
    """Whether no part of it is to be read from the reader's environment variables."""
    if isinstance(value, dict):
        return variable_of(value) is None and all(map(_is_plain, value.values()))
    return all(map(_is_plain, value)) if isinstance(value, list) else True


def _bare(whole: Shot) -> Shot:
    """The shot without the names of the study's policy, contract, scheduler and metrics."""
    old = whole.recipe
    keys = ("policy", "success", "scheduler", "timeout_s")
    setup = old.setup.model_copy(update={key: Setup.model_fields[key].default for key in keys})
    return replace(whole, recipe=Recipe(setup, old.seed, horizon=old.horizon, bounded=old.bounded))


def _path(history: History, number: int) -> Path:
    """Named by its trace's hash, so that the film of another episode is never taken for it."""
    return history.folder.scratch / "films" / f"{number}-{history.outcomes[number].trace}.webp"


def _stored(history: History, number: int) -> Footage | None:
    """The film that was made earlier, if it is a picture with the frames that this trial needs."""
    from PIL import Image

    path, steps = _path(history, number), strip_steps(history.outcomes[number].steps)
    with suppress(OSError, Image.DecompressionBombError):
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= MOST_BYTES:
            content = path.read_bytes()
            width, height = Image.open(io.BytesIO(content), formats=["WEBP"]).size
            if height % len(steps) == 0:
                size = width, height // len(steps)
                return Footage(media_type="image/webp", content=content, steps=steps, size_px=size)
    return None


def _film(history: History, numbers: Collection[int]) -> str | None:
    """Film these trials until the time is up. Gives the reason if one could not be filmed."""
    is_bundled = all(_is_bundled(_setup(history, number)) for number in numbers)
    deadline = time.monotonic() + MOST_FILMING_S
    try:
        frozen = None if is_bundled else require_unchanged(history, checkpoints=False)
        recipes = frozen_recipes(history)
        shots = ((number, shot(history, recipes, number)) for number in numbers)
        jobs = ((number, Strip(_bare(own) if is_bundled else own)) for number, own in shots)
        workers = min(MOST_WORKERS, pool.available_cores())
        with (
            TemporaryDirectory() if is_bundled else nullcontext(history.folder.path) as home,
            one_by_one(run_jobs(jobs, Path(home), workers=workers, frozen=frozen)) as made,
            progress("Films", len(numbers), shown=True) as advance,
        ):
            for number, strip in made:
                if isinstance(strip, Fault):
                    return strip.reason
                _store(history, number, strip)
                advance(1, 0)
                if time.monotonic() > deadline:
                    break
    except (EvidenceError, InputError, OSError) as error:
        return str(error)
    return None


def _store(history: History, number: int, strip: bytes) -> None:
    path = _path(history, number)
    with history.folder.mutex("films.lock"):
        path.parent.mkdir(exist_ok=True)
        write_whole(path, strip)
