"""Schedule the checks as coroutines, so that one scan of the data serves all their queries."""

import types
from collections.abc import Awaitable, Callable, Generator
from typing import Any, Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


class Answer(Generic[T]):
    """The future result of a query. Queries made before any is awaited share one scan."""

    _value: T

    def __init__(self) -> None:
        self._ready = False
        self._error: Exception | None = None

    def give(self, value: T) -> None:
        self._value, self._ready = value, True

    def fail(self, error: Exception) -> None:
        self._error, self._ready = error, True

    def __await__(self) -> Generator[None, None, T]:
        while not self._ready:
            yield
        if self._error:
            raise self._error
        return self._value


@types.coroutine
def _side_by_side(tasks: tuple[Awaitable[Any], ...]) -> Generator[None, None, list[Any]]:
    results: list[Any] = [None] * len(tasks)
    waiting = {number: task.__await__() for number, task in enumerate(tasks)}
    try:
        while True:
            # A failure waits for the end of the round: Python warns of tasks that never started.
            errors = []
            for number, steps in list(waiting.items()):
                try:
                    next(steps)
                except StopIteration as stop:
                    results[number] = stop.value
                    del waiting[number]
                except Exception as error:
                    errors.append(error)
            if errors:
                raise errors[0]
            if not waiting:
                return results
            yield
    finally:
        for steps in waiting.values():
            steps.close()


async def gather(*tasks: Awaitable[T]) -> list[T]:
    """Await several tasks so that they share scans."""
    return await _side_by_side(tasks)


async def both(first: Awaitable[T], second: Awaitable[U]) -> tuple[T, U]:
    """Like `gather`, for two results of different types."""
    one, other = await _side_by_side((first, second))
    return one, other


def drive(task: Awaitable[T], answer_pending: Callable[[], None]) -> T:
    steps = task.__await__()
    while True:
        try:
            next(steps)
        except StopIteration as stop:
            result: T = stop.value
            return result
        answer_pending()
