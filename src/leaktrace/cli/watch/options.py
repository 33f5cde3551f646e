"""The options for warnings and metrics, and the socket that `--metrics` names."""

from __future__ import annotations

import argparse
import importlib.util
import re
import socket

from leaktrace.errors import LeaktraceError

LOOPBACK = "127.0.0.1"
_ADDRESS = re.compile(r"(?:(?:\[(?P<ipv6>[^]]+)\]|(?P<host>[^:]+)):)?(?P<port>[0-9]{1,5})")


def add_options(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group().add_argument
    either("--no-warnings", action="store_true", help="do not warn when the job nears a limit")
    either(
        "--on-warning",
        metavar="COMMAND",
        type=_command,
        help="at each warning, run this shell command with the report's JSON as its input",
    )
    parser.add_argument(
        "--metrics",
        metavar="[HOST:]PORT",
        type=_address,
        help=f"serve metrics for Prometheus, on {LOOPBACK} unless a host is given",
    )


def listen(host: str, port: int) -> socket.socket:
    if importlib.util.find_spec("prometheus_client") is None:
        raise LeaktraceError("--metrics needs prometheus_client. Install it with: pip install prometheus_client")
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        reason = (getattr(error, "strerror", None) or str(error)).partition(" (while")[0]
        raise LeaktraceError(f"--metrics cannot listen on port {port} of {host}: {reason}. Name another") from None


def _command(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("the command is empty")
    return text


def _address(text: str) -> tuple[str, int]:
    match = _ADDRESS.fullmatch(text)
    if not match or not 0 < int(match["port"]) < 1 << 16:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 1 to 65535, HOST:PORT or [IPV6]:PORT")
    return match["ipv6"] or match["host"] or LOOPBACK, int(match["port"])
