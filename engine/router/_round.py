"""One round of probes, with a bounded wait for those that it cancels."""

import asyncio
import logging
from collections.abc import Callable, Coroutine, Iterable
from functools import partial
from typing import Any, TypeVar

Key = TypeVar("Key")
Answer = TypeVar("Answer")


async def probe_round(
    keys: Iterable[Key],
    probe: Callable[[Key], Coroutine[Any, Any, Answer]],
    deadline_s: float,
    apply: Callable[[Key, Answer | BaseException], None],
    logger: logging.Logger,
    *,
    logs_timeouts: bool = False,
) -> dict[Key, Answer | BaseException]:
    """Probes every key at once, and applies and returns the answers and errors that came in time.

    Before it returns, it waits for the late probes to stop, for at most one more deadline. If the
    caller is cancelled, so are the probes, and nothing is waited for. A late probe that does not
    stop is logged, and with `logs_timeouts` so is one that does.
    """
    tasks = {asyncio.create_task(probe(key)): key for key in keys}
    late = set()
    try:
        if tasks:
            await asyncio.wait(tasks, timeout=deadline_s)
    finally:
        # Finished probes too: cancelling one marks its error as seen.
        for task, key in tasks.items():
            if task.cancel():
                late.add(task)
                task.add_done_callback(partial(_log_cleanup_error, logger, key))
    outcomes = {key: _outcome(task) for task, key in tasks.items() if task not in late}
    for key, outcome in outcomes.items():
        apply(key, outcome)
    if late:
        stopped, stragglers = await asyncio.wait(late, timeout=deadline_s)
        for task in stopped if logs_timeouts else ():
            logger.warning("%s gave no queue length within %g s.", tasks[task], deadline_s)
        for task in stragglers:
            logger.warning("The probe of %s is still running after its cancellation.", tasks[task])
    return outcomes


def _outcome(task: "asyncio.Task[Answer]") -> Answer | BaseException:
    if task.cancelled():
        return asyncio.CancelledError()
    error = task.exception()
    return task.result() if error is None else error


def _log_cleanup_error(logger: logging.Logger, key: object, task: "asyncio.Task[Any]") -> None:
    if not task.cancelled() and (error := task.exception()) is not None:
        logger.warning("The probe of %s failed while it cleaned up.", key, exc_info=error)
