import copy
import json
import pickle

import pytest

from robotrial.observations import Later, LazyObservation


@pytest.fixture
def made():
    return []


@pytest.fixture
def observation(made):
    return LazyObservation(image=Later(lambda: made.append(1) or "pixels"), state=1)


@pytest.mark.parametrize(
    "read",
    [
        lambda o: o["image"],
        lambda o: o.get("image"),
        lambda o: o.pop("image"),
        lambda o: o.setdefault("image"),
        lambda o: [o.popitem(), o.popitem()][1][1],
        lambda o: next(iter(o.values())),
        lambda o: next(iter(o.items()))[1],
        lambda o: dict(o)["image"],
        lambda o: {**o}["image"],
        lambda o: (o | {})["image"],
        lambda o: ({} | o)["image"],
        lambda o: (lambda image, state: image)(**o),
        lambda o: copy.deepcopy(o)["image"],
        lambda o: pickle.loads(pickle.dumps(o))["image"],
        lambda o: json.loads(json.dumps(o))["image"],
        lambda o: o.copy()["image"],
    ],
)
def test_every_way_of_reading_gives_the_part(observation, read):
    assert read(observation) == "pixels"


def test_a_part_is_made_once_and_only_when_read(observation, made):
    doubled, twin = observation.mapped(lambda part: 2 * part), copy.copy(observation)
    assert (list(twin), "image" in twin, len(twin)) == (["image", "state"], True, 2)
    assert (doubled["state"], observation.eager, made) == (2, {"state": 1}, [])
    assert (doubled["image"], twin["image"], made) == ("pixelspixels", "pixels", [1])
    assert observation.eager == {"state": 1}
