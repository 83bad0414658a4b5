"""`await submission`."""

import asyncio
import contextlib
from collections.abc import Generator
from typing import Any

from ._core import Submission
from ._error import Error


def completion(submission: Submission) -> Generator[Any, None, None]:
    loop = asyncio.get_running_loop()
    future: asyncio.Future[None] = loop.create_future()

    def resolve(error: Error | None) -> None:
        if future.cancelled():
            return
        if error is None:
            future.set_result(None)
        else:
            future.set_exception(error)

    def notify(error: Error | None) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(resolve, error)

    submission.then(notify)
    return future.__await__()
