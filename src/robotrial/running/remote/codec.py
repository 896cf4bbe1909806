"""NumPy arrays in msgpack. Nothing is ever pickled, and no compressed image is unpacked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgpack
import numpy as np

from robotrial.errors import InputError

PLAIN_KINDS = "biufSU"  # An array of objects would hold pointers.


@dataclass(frozen=True)
class Codec:
    """Packs and unpacks a server's messages. The two protocols differ in the type of an array's
    keys, and in how scalars travel."""

    bytes_keys: bool

    def pack(self, message: Any) -> bytes:
        packed: bytes = msgpack.packb(message, default=self._encode)
        return packed

    def unpack(self, frame: bytes) -> Any:
        """Raises ValueError for anything that is not well formed."""
        try:
            return msgpack.unpackb(frame, object_hook=self._decode, strict_map_key=False)
        except (TypeError, KeyError, OverflowError, SyntaxError) as error:
            raise ValueError(f"{type(error).__name__}: {error}") from None

    def _key(self, name: str) -> str | bytes:
        return name.encode() if self.bytes_keys else name

    def _encode(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value)
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in PLAIN_KINDS:
            raise InputError(
                f"{value!r:.60} cannot be sent to a server. Choose arrays, numbers and text with "
                "policy_args.observation."
            )
        fields: dict[str, Any]
        if isinstance(value, np.ndarray):
            fields = {"__ndarray__": True, "data": value.tobytes(), "shape": value.shape}
        elif self.bytes_keys:
            fields = {"__npgeneric__": True, "data": value.item()}
        else:
            return value.item()
        return {self._key(k): v for k, v in (*fields.items(), ("dtype", value.dtype.str))}

    def _decode(self, fields: dict[Any, Any]) -> Any:
        is_array = self._key("__ndarray__") in fields
        if not (is_array or self._key("__npgeneric__") in fields):
            return fields
        data, dtype = fields[self._key("data")], np.dtype(fields[self._key("dtype")])
        if dtype.kind not in PLAIN_KINDS:
            raise ValueError(f"an array of type {dtype} is not accepted")
        if not is_array:
            return dtype.type(data)
        array = np.frombuffer(data, dtype).reshape(fields[self._key("shape")])
        return array.astype(dtype.newbyteorder("="))
