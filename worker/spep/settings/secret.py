"""Passwords and keys, in a type that does not show them."""

from pathlib import Path

from cyclopts import Parameter

from spep.errors import InputError


@Parameter(accepts_keys=False)
class Secret:
    """Text that prints as stars, and that no serialiser knows how to write."""

    __slots__ = ("_text",)

    def __init__(self, text: str) -> None:
        self._text = text

    def reveal(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return "********"


def given_or_read(given: Secret | str | None, file: Path | None, flag: str) -> Secret | None:
    """The secret of a pair of settings such as --sasl-password and --sasl-password-file."""
    if file is None:
        return Secret(given) if isinstance(given, str) else given
    if given is not None:
        raise InputError(f"{flag} and {flag}-file are both set. Keep one.")
    return Secret(read_text(file, f"{flag}-file").rstrip("\r\n"))


def read_text(file: Path, flag: str) -> str:
    try:
        return Path(file).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {flag} {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{flag} {file} is not UTF-8 text.") from None
