"""Reads one of a watch's queries at given times."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from string import Template

import requests
import urllib3

from dogma.api.watch import Query, Reading, Watch
from dogma.api.workload import KeyReference, seconds_of
from dogma.followers import outbound
from dogma.followers.outbound import CallError
from dogma.rules.archive import ScoredModel

_TIMEOUT_SECONDS = 10
_MAX_ANSWER_BYTES = 8 << 20
_MAX_QUOTED = 200


@dataclass(frozen=True)
class Prometheus:
    hosts: Sequence[str]
    secret: Callable[[KeyReference], str]

    def read(self, watch: Watch, query: Query, model: ScoredModel, times: range) -> list[Reading]:
        """`times` are in milliseconds since 1970. They are asked as a range, so a restart leaves no gap."""
        names = {"candidate": model.candidate, "checkpoint": model.checkpoint}
        form = {
            "query": Template(query.query).safe_substitute(names),
            "start": times[0] / 1000,
            "end": times[-1] / 1000,
            "step": seconds_of(watch.interval),
        }
        values: dict[int, list[float]] = defaultdict(list)
        try:
            answer = json.loads(self._post(watch, form))
            if answer["status"] != "success":
                raise CallError(f"Prometheus refused the query: {str(answer['error'])[:_MAX_QUOTED]}")
            for series in answer["data"]["result"]:
                # A native histogram is no number.
                for time, value in [
                    *series.get("values", []),
                    *((t, "nan") for t, _ in series.get("histograms", [])),
                ]:
                    values[round(time * 1000)].append(float(value))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise CallError("Its answer is not that of Prometheus. Check the address.") from None
        return [reading_of(query, time, values[time]) for time in times]

    def _post(self, watch: Watch, form: dict[str, object]) -> bytes:
        url = f"{watch.prometheus.rstrip('/')}/api/v1/query_range"
        headers = {"Authorization": self.secret(watch.authorization)} if watch.authorization else {}
        try:
            with outbound.session(self.hosts) as session:
                answer = session.post(url, form, headers=headers, timeout=_TIMEOUT_SECONDS, stream=True)
                body: bytes = answer.raw.read(_MAX_ANSWER_BYTES + 1, decode_content=True)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise CallError(f"It could not be asked ({type(error).__name__}).") from None
        if answer.status_code not in (200, 400, 422):
            raise CallError(f"It answered {answer.status_code}.")
        if len(body) > _MAX_ANSWER_BYTES:
            raise CallError(f"Its answer is over {_MAX_ANSWER_BYTES >> 20} MiB. Sum the series in the query.")
        return body


def reading_of(query: Query, time: int, values: Sequence[float]) -> Reading:
    """Every series must be within the limits."""
    reading = blank(query, time, "The query gave no series.")
    low = -math.inf if query.at_least is None else query.at_least
    high = math.inf if query.at_most is None else query.at_most
    if failing := [value for value in values if value < low or value > high]:
        worst = max(failing, key=lambda value: max(low - value, value - high))
        limit = f"above {high:g}" if worst > high else f"below {low:g}"
        value = worst if math.isfinite(worst) else None
        return reading.replace(outcome="Failed", value=value, message=f"{worst:g} is {limit}.")
    if odd := [value for value in values if not math.isfinite(value)]:
        return reading.replace(message=f"The query gave {odd[0]}.")
    if values:
        nearest = min(values, key=lambda value: min(value - low, high - value))
        return reading.replace(outcome="Passed", value=nearest, message="")
    return reading


def blank(query: Query, time: int, why: str) -> Reading:
    stamp = datetime.fromtimestamp(time / 1000, UTC).isoformat(timespec="milliseconds")
    return Reading(query=query.name, time=stamp.replace("+00:00", "Z"), outcome="NoData", message=why)
