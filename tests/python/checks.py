"""What several test files assert."""

import contextlib
from collections.abc import Iterator

import plait
import pytest


@contextlib.contextmanager
def refused(match: str, code: plait.Errc = plait.Errc.invalid_argument) -> Iterator[None]:
    with pytest.raises(plait.Error, match=match) as caught:
        yield
    assert caught.value.code == code
