"""Addresses such as ``rtsp://user:password@camera/live``, and showing them without secrets."""

import re

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+:"
_SECRET_IN_PATH = r"(?i)(pass\w*|pwd|token|key)=[^&/]*"  # some cameras take the password there


def is_address(source: object) -> bool:
    return isinstance(source, str) and re.match(f"{_SCHEME}//", source) is not None


def without_secrets(address: str) -> str:
    """The address without its user, password and query."""
    scheme, rest = re.split(r":/+", address, maxsplit=1)
    # Cut at the very last "@": people type passwords with "/", "?" and "@" in them.
    before, _, place = rest.rpartition("@")
    if query := re.search(r"/[^?]*(\?)[\w.-]+=", before):  # but here the "@" is in the query
        return without_secrets(f"{scheme}://{rest[: query.start(1)]}")
    place = re.sub(_SECRET_IN_PATH, r"\1=", re.split(r"[?#]", place)[0])
    return f"{scheme}://{place}"


def hide_secrets(message: str) -> str:
    """Apply ``without_secrets`` to each address in a message.

    One slash after the scheme is enough, since ``Path`` turns "rtsp://" into "rtsp:/".
    """
    return re.sub(rf"{_SCHEME}/+\S*[@=]\S*", lambda found: without_secrets(found[0]), message)
