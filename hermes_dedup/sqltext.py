"""Text on its way into and out of SQLite, which does not insist that it is valid UTF-8."""


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def as_bytes(value: object) -> bytes:
    """A cell's stored bytes. Lone surrogates stand for bytes that were not valid UTF-8."""
    return value if isinstance(value, bytes) else str(value).encode("utf-8", "surrogateescape")


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def readable(cell: object) -> str:
    """For people, who need no round trip."""
    return "" if cell is None else as_bytes(cell).decode("utf-8", "replace")
