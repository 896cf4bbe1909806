"""From the environment's observation to the map that a server's model reads."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field, JsonValue, StrictBool

from robotrial.errors import InputError, suggest
from robotrial.protocol.fields import ProtocolTable, Texts
from robotrial.protocol.schema import Setup
from robotrial.running.environments import Env
from robotrial.running.remote.selectors import Selector
from robotrial.running.remote.settings import ServerSettings, is_openpi, validated

OBSERVATION, RENDER = ROOTS = ("observation", "render")

Size = Annotated[int, Field(strict=True, ge=1, le=4096)]


class InputSource(ProtocolTable):
    """What is sent under one key."""

    parts: Annotated[Texts, Field(alias="from", min_length=1)] = ()
    value: JsonValue = None
    zeros: Annotated[tuple[Size, ...], Field(max_length=3)] | None = None
    resize: tuple[Size, Size] | None = None
    pad: StrictBool = True
    channels_first: StrictBool = False
    dtype: Literal["bool", "uint8", "int32", "int64", "float32", "float64"] | None = None


@dataclass(frozen=True)
class _Entry:
    place: str
    source: InputSource
    selectors: tuple[Selector, ...]

    def __call__(self, roots: Mapping[str, Any]) -> Any:
        try:
            return _converted(self._value(roots), self.source)
        except ValueError as error:
            raise InputError(f"{self.place}: {error}") from None

    def _value(self, roots: Mapping[str, Any]) -> Any:
        if self.source.zeros is not None:
            return np.zeros(self.source.zeros, self.source.dtype or "float32")
        if not self.selectors:
            constant = self.source.value
            return np.array(constant) if isinstance(constant, list) else constant
        values = [selector.pick(roots) for selector in self.selectors]
        if len(values) == 1:
            return values[0]
        return np.concatenate([np.atleast_1d(_numbers(value)) for value in values], axis=-1)


Tree = dict[str, "_Entry | Tree"]


class Translator:
    def __init__(self, setup: Setup, settings: ServerSettings, env: Env | None) -> None:
        self._tree = _tree(settings.observation or {}, "policy_args.observation")
        self._prompt = settings.prompt
        self._prompt_key = "prompt" if is_openpi(setup) else "task_description"
        renders = any(s.path[0] == RENDER for e in _entries(self._tree) for s in e.selectors)
        self._render = _camera(setup, env) if renders else None

    def __call__(self, observation: Any, instruction: str | None = None) -> dict[str, Any]:
        return self.message(self.roots(observation), instruction)

    def roots(self, observation: Any) -> dict[str, Any]:
        """What the sources select from: the observation, and a frame if one of them needs it."""
        return {OBSERVATION: observation, **({RENDER: self._render()} if self._render else {})}

    def message(self, roots: Mapping[str, Any], instruction: str | None) -> dict[str, Any]:
        """The task's instruction is sent where neither the protocol nor the observation has one."""
        if self._tree:
            message = _filled(self._tree, roots)
        else:
            observation = roots[OBSERVATION]
            keyed = isinstance(observation, Mapping)
            message = dict(observation) if keyed else {"state": observation}
        if self._prompt is None:
            return message if instruction is None else {self._prompt_key: instruction} | message
        if self._prompt_key in message:
            raise InputError(
                f'the observation that is sent has a "{self._prompt_key}" already. Remove that, '
                "or policy_args.prompt."
            )
        return {**message, self._prompt_key: self._prompt}


def _tree(table: Mapping[str, Any], place: str) -> Tree:
    return {key: _branch(written, f"{place}.{key}") for key, written in table.items()}


def _branch(written: Any, place: str) -> "_Entry | Tree":
    table = written if isinstance(written, dict) else {"from": written}
    origins = table.keys() & {"from", "value", "zeros"}
    if table and not origins:
        return _tree(table, place)
    if len(origins) != 1:
        raise InputError(f"{place}: give exactly one of from, value and zeros.")
    source = validated(InputSource, table, place)
    selectors = tuple(Selector.parse(text, place) for text in source.parts)
    for root in (str(selector.path[0]) for selector in selectors):
        if root not in ROOTS:
            raise InputError(
                f'{place}: "{root}" is not a source. For a key of the observation, write '
                f'"observation.{root}". {suggest(root, ROOTS)}'
            )
    return _Entry(place, source, selectors)


def _entries(tree: Tree) -> Iterator[_Entry]:
    for branch in tree.values():
        yield from _entries(branch) if isinstance(branch, dict) else (branch,)


def _filled(tree: Tree, roots: Mapping[str, Any]) -> dict[str, Any]:
    return {k: _filled(b, roots) if isinstance(b, dict) else b(roots) for k, b in tree.items()}


def _camera(setup: Setup, env: Env | None) -> Callable[[], Any] | None:
    if setup.clock == "wall":
        raise InputError(
            "on a wall clock, render would be later than its observation. Put the camera's image "
            "in the observation, and map that."
        )
    if env is not None and env.render_mode != "rgb_array":
        raise InputError('render needs a camera. Add env_args = { render_mode = "rgb_array" }.')
    return None if env is None else env.render


def _converted(value: Any, source: InputSource) -> Any:
    if source.resize is not None:
        value = resized(_image(value), *source.resize, pad=source.pad)
    if source.channels_first:
        value = _image(value).transpose(2, 0, 1)
    if source.dtype is None:
        return value
    numbers = _numbers(value)
    with np.errstate(invalid="ignore"):
        cast = numbers.astype(source.dtype)
    if cast.dtype.kind != "f" and (cast != numbers).any():
        raise InputError(f"{source.dtype} cannot hold these values. Scale them in a wrapper.")
    return cast


def resized(image: NDArray[np.uint8], height: int, width: int, *, pad: bool) -> NDArray[np.uint8]:
    """The image at another size, by bilinear sampling. With `pad`, the image keeps its proportions
    and is centred on black."""
    rows, columns = height, width
    if pad:
        shrink = max(image.shape[0] / height, image.shape[1] / width)
        rows, columns = (max(1, int(side / shrink)) for side in image.shape[:2])
    top, left = (height - rows) // 2, (width - columns) // 2
    canvas = np.zeros((height, width, 3), np.uint8)
    picture = Image.fromarray(image).resize((columns, rows), Image.Resampling.BILINEAR)
    canvas[top : top + rows, left : left + columns] = np.asarray(picture)
    return canvas


def _image(value: Any) -> NDArray[np.uint8]:
    image = np.asarray(value)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
        raise InputError(
            f"{image.dtype} of shape {image.shape} is no RGB image. Select uint8 of shape "
            "(height, width, 3)."
        )
    return image


def _numbers(value: Any) -> NDArray[Any]:
    numbers = np.asarray(value)
    if numbers.dtype.kind not in "biuf":
        raise InputError(f"{value!r:.60} is no array of numbers. Select one.")
    return numbers
