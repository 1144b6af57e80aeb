"""A cron schedule and its zone, as Cycles and Corpora write them."""

from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, Field


def _is_cron(schedule: str) -> str:
    from croniter import CroniterError, croniter

    try:
        # Six fields would be read as seconds, which nobody who writes a CronJob means.
        if len(schedule.split()) not in (1, 5):
            raise CroniterError
        croniter(schedule).get_prev()
    except CroniterError:
        raise ValueError(f'{schedule!r} is no schedule. Give five fields, like "0 2 * * *".') from None
    return schedule


def _is_a_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone. Write it like Europe/Paris, or UTC.") from None
    return name


Schedule = Annotated[str, Field(max_length=128), AfterValidator(_is_cron)]
TimeZone = Annotated[str, Field(max_length=64), AfterValidator(_is_a_zone)]
