"""The socket that the console listens on. Nothing here sends a packet."""

import errno
import ipaddress
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

from robotrial.errors import InputError

LOOPBACK = "127.0.0.1"
_SIOCGIFADDR = 0x8915 if sys.platform == "linux" else 0xC0206921  # The latter: macOS and BSD.


def lan_address() -> str:
    private = (a for a in _addresses() if not (a.is_global or a.is_loopback or a.is_link_local))
    if (address := next(private, None)) is None:
        raise InputError(
            "This machine has no address on a private network. Join the phone's network, or name "
            "this machine's address with --address."
        )
    return str(address)


def listen(address: str, port: int) -> socket.socket:
    try:
        if ipaddress.IPv4Address(address).is_unspecified:
            raise ValueError(address)
    except ValueError:
        raise InputError(
            f'--address: "{address}" is not the IPv4 address of one network interface. Give '
            "this machine's, such as 192.168.1.20."
        ) from None
    try:
        return socket.create_server((address, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        mend = "--address" if error.errno == errno.EADDRNOTAVAIL else "--port (0 takes a free one)"
        raise InputError(
            f"The console cannot listen on {address}:{port}: {reason}. Choose another {mend}."
        ) from None


def _addresses() -> list[ipaddress.IPv4Address]:
    """A robot's computer has several interfaces. The phone is most likely on the default route."""
    if sys.platform == "win32":
        return list(map(ipaddress.IPv4Address, socket.gethostbyname_ex(socket.gethostname())[2]))
    import fcntl

    found, routed = [], _default_interfaces()
    with socket.socket(type=socket.SOCK_DGRAM) as handle:
        for _, name in sorted(socket.if_nameindex(), key=lambda pair: pair[1] not in routed):
            with suppress(OSError):  # It has no IPv4 address.
                request = fcntl.ioctl(handle, _SIOCGIFADDR, name.encode().ljust(256, b"\0"))
                found.append(ipaddress.IPv4Address(request[20:24]))
    return found


def _default_interfaces() -> set[str]:
    routes = Path("/proc/net/route")
    rows = map(
        str.split, routes.read_text("ascii", "replace").splitlines() if routes.is_file() else ()
    )
    return {row[0] for row in rows if row[1:2] == ["00000000"]}
