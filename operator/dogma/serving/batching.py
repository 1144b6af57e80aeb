"""Generates for all waiting requests at once: a step costs little more for sixteen than for one."""

import threading
import time
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field

from dogma.serving.turns import Turn, Turns
from dogma_model.base import SequenceModel
from dogma_model.sampling import Batch, Sample


@dataclass
class _Order:
    model: SequenceModel
    sample: Sample
    answer: Future[tuple[bytes, float]] = field(default_factory=Future)
    seconds: float = 0  # Its share of the steps that it took part in.


class Batcher:
    """All generation is one worker's, with one place among the requests that take turns."""

    def __init__(self, turns: Turns, workers: Executor) -> None:
        self._turns, self._workers, self._lock = turns, workers, threading.Lock()
        self._arrived: list[_Order] = []
        self._is_running = False

    def submit(self, model: SequenceModel, sample: Sample) -> Future[tuple[bytes, float]]:
        """The output, and the seconds that it cost. Cancelling it ends the work at the next step."""
        order = _Order(model, sample)
        order.answer.add_done_callback(lambda _: setattr(sample, "is_done", True))
        with self._lock:
            self._arrived.append(order)
            if not self._is_running:
                self._is_running = True
                self._workers.submit(Turn(self._turns).run, self._run)
        return order.answer

    def _run(self, turn: Turn) -> None:
        batches: dict[Batch, list[_Order]] = {}
        while True:
            with self._lock:
                arrived, self._arrived = self._arrived, []
                if not (arrived or batches):
                    self._is_running = False
                    return
            for order in arrived:
                try:
                    _place(order, batches)
                except Exception as error:
                    _fail([order], error)
            batches = {batch: left for batch, orders in batches.items() if (left := _step(batch, orders))}
            turn.pause()


def _place(order: _Order, batches: dict[Batch, list[_Order]]) -> None:
    for batch, orders in batches.items():
        if batch.model is order.model and batch.admit([order.sample]):
            orders.append(order)
            return
    batch = Batch(order.model)
    batch.admit([order.sample])
    batches[batch] = [order]


def _step(batch: Batch, orders: list[_Order]) -> list[_Order]:
    """Returns those that go on."""
    started, left = time.monotonic(), []
    try:
        batch.step()
    except Exception as error:
        _fail(orders, error)
        return []
    share = (time.monotonic() - started) / len(orders)
    for order in orders:
        order.seconds += share
        if order.sample.is_done:
            with suppress(InvalidStateError):  # Its client has left.
                order.answer.set_result((bytes(order.sample.output), order.seconds))
        else:
            left.append(order)
    return left


def _fail(orders: list[_Order], error: Exception) -> None:
    for order in orders:
        with suppress(InvalidStateError):
            order.answer.set_exception(error)
