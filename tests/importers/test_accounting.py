"""Every row and every column that looks like an outcome is used, or named with the reason."""

import re
import tempfile
from pathlib import Path

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from robotrial.analysis.table import TrialStatus
from robotrial.importers import AmbiguousColumnError, parse_options, parse_sources, read_table

OUTCOMES = ["success", "a_success", "b_success", "success_once", "eval/success", "ours_successes"]
POLICIES = ["a", "b", "ours", "both", "mean pooling"]


@st.composite
def files(draw):
    """A file's lines, its outcome columns, and each data row's labels, trials and successes."""
    outcomes = draw(st.lists(st.sampled_from(OUTCOMES), min_size=1, max_size=3, unique=True))
    summed = draw(st.booleans())
    sizes = st.sampled_from([4, 8]) if summed else st.just(1)
    keys = st.tuples(st.sampled_from(POLICIES), st.sampled_from(["mug", "cloth"]))
    rows = {}
    for policy, item in draw(st.lists(keys, min_size=2, max_size=12, unique=summed)):
        size = draw(sizes)
        wins = {name: draw(st.integers(2 * summed, size)) for name in outcomes}
        rows[len(rows)] = policy, item, size, wins
    header = ["policy", "item", *outcomes, *["trials"] * summed]
    lines, data = ["Mugs"] * draw(st.booleans()) + [",".join(header)], {}
    extras = draw(st.lists(st.sampled_from(["", "# checked", ",".join(header)]), max_size=3))
    for index, (policy, item, size, wins) in rows.items():
        lines.append(",".join(map(str, [policy, item, *wins.values(), *[size] * summed])))
        data[len(lines)] = rows[index]
        lines += extras[index : index + 1]
    if draw(st.booleans()):
        sums = [sum(row[3][name] for row in rows.values()) for name in outcomes]
        size = [sum(row[2] for row in rows.values())] * summed
        lines.append(",".join(map(str, ["Total", "", *sums, *size])))
    return lines, outcomes, data


def answered(path, flags, draw):
    """The table after as many questions as it takes. Any other refusal fails the test."""
    while True:
        try:
            return read_table(parse_sources([path]), parse_options(**flags))
        except AmbiguousColumnError as question:
            choice = draw(st.sampled_from([c for c in question.choices if c.flag != "run"]))
            earlier = flags.get(choice.flag, ())  # A printed command keeps the flags so far.
            assert not earlier or (choice.flag == "where" and not {*earlier} & {*choice.columns})
            flags[choice.flag] = (*earlier, *choice.columns)


@settings(max_examples=80, deadline=None, derandomize=True, phases=[Phase.generate])
@given(files(), st.data())
def test_every_row_and_outcome_column_is_used_or_named(file, choices):
    lines, outcomes, data = file
    flags = {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.csv").write_text("\n".join(lines), encoding="utf-8")
        table = answered(Path(folder, "a.csv"), flags, choices.draw)
    notes = " ".join(table.notes)

    scored = re.findall(r'"([^"]+)" as (?:the outcome|counts of successes)', notes)
    reason = re.search(r"Not scored, as .*? makes another column the outcome: (.*?)\.( |$)", notes)
    assert sorted([*scored, *re.findall(r'"([^"]+)"', reason[1] if reason else "")]) == sorted(
        outcomes
    )

    aside = {
        int(n)
        for rows in re.findall(r"set aside (row .*?):", notes)
        for n in re.findall(r"\d+", rows)
    }
    header = 2 if lines[0] == "Mugs" else 1
    assert ("1 row above the header" in notes) == (header == 2)
    where = set(flags.get("where", ()))
    # A filter on the policy takes the row of totals too, and names it.
    filtered = {len(lines)} if lines[-1].startswith("Total") and "policy=" in str(where) else set()
    assert not filtered or re.search(r'--where leaves out [^.]*"Total"', notes)
    others = {n for n, line in enumerate(lines, 1) if line and n > header} - set(data)
    assert aside == others - filtered

    columns = {flag.partition("=")[0] for flag in where}
    kept = [
        row
        for row in data.values()
        if len(where & {f"policy={row[0]}", f"item={row[1]}"}) == len(columns)
    ]
    assert not where or f"keeps {len(kept)} of {len(data) + len(filtered)} rows" in notes
    counts = sum(cell.counts.sum(axis=0) for cell in table.cells)
    assert counts.sum() == len(scored) * sum(row[2] for row in kept)
    assert counts[TrialStatus.SUCCESS] == sum(row[3][name] for row in kept for name in scored)
