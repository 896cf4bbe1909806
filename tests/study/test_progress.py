from types import SimpleNamespace

from robotrial.running import progress


def test_the_time_left_leaves_out_the_start_up(monkeypatch, capsys):
    times = iter([0, 100, 111, 112])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(times)))
    with progress.progress("Trials", 72, shown=True) as advance:
        for more in (1, 11, 60):
            advance(more, 0)
    lines = ["Trials 1/72", "Trials 12/72, 0:01:00 left", "Trials 72/72"]
    assert capsys.readouterr().err.splitlines() == lines
