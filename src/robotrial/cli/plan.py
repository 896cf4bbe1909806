"""The `plan` command."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from robotrial import arguments
from robotrial.cli.options import JsonFlag, flag
from robotrial.cli.output import console, print_json
from robotrial.errors import InputError, command_line, listing

if TYPE_CHECKING:
    from robotrial.analysis.planning import Plan, StudyPlan


def _option(text: str, metavar: str) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


def plan(
    folder: Annotated[
        Path | None,
        typer.Argument(metavar="DIR", help="A study folder, instead of rates.", show_default=False),
    ] = None,
    baseline: Annotated[float | None, _option("The baseline's true rate.", "P")] = None,
    candidate: Annotated[float | None, _option("The candidate's true rate.", "P")] = None,
    rate: Annotated[float | None, _option("For a claim about one rate.", "P")] = None,
    supported_if: Annotated[
        str | None, _option("Default: the interval excludes zero.", "RULE")
    ] = None,
    refuted_if: Annotated[str | None, _option("The kill rule.", "RULE")] = None,
    confidence: Annotated[float | None, _option("Two-sided. Default: 0.95.", "P")] = None,
    interval: Annotated[str | None, _option("Default: the one that would decide.", "NAME")] = None,
    trials: Annotated[
        int | None, _option("Resets a side. Default: as many as needed.", "N")
    ] = None,
    power: Annotated[float | None, _option("The target. Default: 0.8.", "P")] = None,
    correlation: Annotated[
        float | None, _option("Share resets, with outcomes this correlated.", "R")
    ] = None,
    runs: Annotated[int | None, _option("Trainings a side. Default with --run-sd: 3.", "N")] = None,
    run_sd: Annotated[float | None, _option("SD of the true rate across trainings.", "SD")] = None,
    seed: Annotated[int | None, _option("Seed of the simulation.", "N")] = None,
    seconds_per_trial: Annotated[float | None, _option("One trial with its reset.", "S")] = None,
    cells: Annotated[int | None, _option("Conditions in the whole study.", "N")] = None,
    budget_hours: Annotated[float | None, _option("Show what fits in this time.", "H")] = None,
    stop_early: Annotated[
        bool, typer.Option("--stop-early", help="Plan looks that can end the study early.")
    ] = False,
    every: Annotated[int | None, _option("Resets between looks. Default: 5.", "N")] = None,
    figure: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the power curve: .png, .svg or .pdf.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Find the size and power of a study under the rule that will decide it."""
    from robotrial.report.formats.terminal import print_document
    from robotrial.report.planning.figure import SUFFIXES, write_power_curve
    from robotrial.report.planning.outline import plan_outline

    settings = {
        "baseline": baseline,
        "candidate": candidate,
        "rate": rate,
        "supported_if": supported_if,
        "refuted_if": refuted_if,
        "confidence": confidence,
        "interval": interval,
        "trials": trials,
        "power": power,
        "correlation": correlation,
        "runs": runs,
        "run_sd": run_sd,
        "seed": seed,
        "seconds_per_trial": seconds_per_trial,
        "cells": cells,
        "budget_hours": budget_hours,
        "every": every,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    if figure:
        figure = arguments.path(figure, "--figure")
        arguments.require_output(figure, SUFFIXES)
    if figure and folder:
        from robotrial.evidence.access import find_study, is_frozen, open_study, require_unfrozen

        if is_frozen(study := find_study(folder)):
            require_unfrozen(open_study(study), [figure])
    result = _from_study(folder, given, stop_early) if folder else _from_rates(given, stop_early)
    if figure:
        write_power_curve(result, figure)
        typer.echo(f"Wrote {figure}", err=True)
    if json:
        print_json(result.to_json())
    else:
        print_document(plan_outline(result, command_line(folder)), console())


def _from_rates(given: dict[str, Any], stop_early: bool) -> "Plan":
    """Plan from the flags, and name flags in a refusal where the Python API names arguments."""
    from robotrial import plans

    if not given:
        raise InputError(
            "nothing to plan. Give a study folder, or rates: --baseline 0.55 --candidate 0.75."
        )
    try:
        return plans.plan(**given, stop_early=stop_early)
    except InputError as error:
        flagged = re.sub(r"`(\w+)`", lambda name: flag(name[1]), str(error))
        raise InputError(flagged) from None


def _from_study(folder: Path, given: dict[str, Any], stop_early: bool) -> "StudyPlan":
    from robotrial.evidence.access import find_study
    from robotrial.study.plan import plan as plan_study

    if given:
        raise InputError(
            f"a study is planned from its protocol, so {listing(map(flag, given))} cannot go with "
            f'"{folder}". Edit its [plan] table or a claim\'s assume table, or give rates alone.'
        )
    return plan_study(find_study(folder), stop_early)
