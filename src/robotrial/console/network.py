"""The socket that the console listens on. Nothing here sends a packet."""

import errno
import ipaddress
import os
import socket
from pathlib import Path

from robotrial.errors import InputError

LOOPBACK = "127.0.0.1"


def lan_address() -> str:
    """This machine's address on a private network, for a phone to reach."""
    private = (a for a in _addresses() if not (a.is_global or a.is_loopback or a.is_link_local))
    if (address := next(private, None)) is None:
        raise InputError(
            "This machine has no address on a private network. Join the phone's network, or name "
            "this machine's address with --address."
        )
    return str(address)


def listen(address: str, port: int) -> socket.socket:
    """A listening socket on one network interface."""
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
    import psutil

    routed, interfaces = _default_interfaces(), psutil.net_if_addrs()
    up = (name for name, state in psutil.net_if_stats().items() if state.isup)
    return [
        ipaddress.IPv4Address(found.address)
        for name in sorted(up, key=lambda name: name not in routed)
        for found in interfaces.get(name, ())
        if found.family == socket.AF_INET
    ]


def _default_interfaces() -> set[str]:
    """Only Linux tells this without a packet or another program."""
    routes = Path("/proc/net/route")
    rows = map(
        str.split, routes.read_text("ascii", "replace").splitlines() if routes.is_file() else ()
    )
    return {row[0] for row in rows if row[1:2] == ["00000000"]}
