"""The package's exception."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._core import Errc


class Error(Exception):
    """What Plait raises. The message names the cause, and `code` says of which kind it is."""

    __module__ = "plait"

    def __init__(self, code: Errc, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])


def describe(exception: BaseException) -> bytes:
    """The message of a list that failed because a Python function raised this."""
    import traceback

    headline = traceback.format_exception_only(exception)
    text = "".join([*headline, *traceback.format_tb(exception.__traceback__)])
    return text.rstrip().encode(errors="backslashreplace")
