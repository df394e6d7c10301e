"""Runs requests side by side, and fewer at once while a server says that it is busy."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class _Stopped(Exception):
    pass


class Pacer:
    """Halves its limit on a complaint, and wins it back one request at a time, as TCP does."""

    def __init__(self, most: int) -> None:
        self._most, self._limit, self._running = most, float(most), 0
        self._resume_at = self._slowed_at = 0.0
        self._changed, self._stopped = threading.Condition(), threading.Event()

    def run_all(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Does the work on every item, as many at once as the pace allows.

        After an error, requests in flight are let finish, as they will be paid for.
        """
        results: dict[int, Result] = {}
        errors: list[Exception] = []
        places = iter(range(len(items)))

        def worker() -> None:
            try:
                for place in places:
                    self._check()
                    results[place] = work(items[place])
            except Exception as error:
                errors.append(error)
                self._stop()

        # Twice the limit, as some will be resting. Daemons, so that Ctrl-C need not wait for them.
        count = min(2 * self._most, len(items))
        threads = [threading.Thread(target=worker, daemon=True) for _ in range(count)]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        except KeyboardInterrupt:
            self._stop()
            raise
        if errors:
            raise errors[0]
        return [results[place] for place in range(len(items))]

    @contextmanager
    def turn(self) -> Iterator[float]:
        """Waits for a request's turn, and gives the time at which it began."""
        with self._changed:
            while True:
                self._check()
                pause = self._resume_at - time.monotonic()
                if pause <= 0 and self._running < int(self._limit):
                    break
                self._changed.wait(pause if pause > 0 else None)
            self._running += 1
        try:
            yield time.monotonic()
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def speed_up(self) -> None:
        with self._changed:
            self._limit = min(self._limit + 1 / self._limit, self._most)

    def slow_down(self, sent_at: float, pause: float) -> None:
        with self._changed:
            self._resume_at = max(self._resume_at, time.monotonic() + pause)
            if sent_at > self._slowed_at:  # requests that were sent together complain together
                self._limit, self._slowed_at = max(self._limit / 2, 1), time.monotonic()

    def rest(self, seconds: float) -> None:
        self._stopped.wait(seconds)

    def _stop(self) -> None:
        self._stopped.set()
        with self._changed:
            self._changed.notify_all()

    def _check(self) -> None:
        if self._stopped.is_set():
            raise _Stopped
