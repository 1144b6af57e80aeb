"""When a schedule ticks."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from dogma.api.cycle import CycleSpec
from dogma.loop.specs import Applied

# Clocks may differ by this much. A served tick that lies further ahead was served by a wrong one.
_CLOCK_SKEW = timedelta(minutes=10)
_LARGEST_SHIFT = timedelta(hours=2)  # Of any zone's clocks, between summer and winter.


def ticks(
    cycle: Applied[CycleSpec], served: datetime | None, now: datetime
) -> tuple[datetime | None, datetime | None]:
    """The tick to serve, into which all missed ones collapse, and the next one."""
    if cycle.spec.schedule is None:
        return None, None
    served = served if served and served <= now + _CLOCK_SKEW else None
    latest, following = around(cycle.spec.schedule, cycle.spec.time_zone, max(now, served or now))
    if served:
        return max(latest, served), following
    return (None if cycle.created and latest < cycle.created else latest), following


def around(schedule: str, zone: str, now: datetime) -> tuple[datetime, datetime]:
    """The latest tick, and the next."""
    return _around(schedule, zone, now.replace(second=0, microsecond=0))


@lru_cache(2048)
def _around(schedule: str, zone: str, minute: datetime) -> tuple[datetime, datetime]:
    """As in Debian's cron: a time of day ticks once on every day, and `*` for the hour follows elapsed time."""
    from croniter import croniter

    local, fields = minute.astimezone(ZoneInfo(zone)), schedule.split()
    is_time_of_day = not fields[1].startswith("*") if fields[1:] else schedule.lower() != "@hourly"
    start = local.replace(tzinfo=None, fold=0) if is_time_of_day else local

    def instant(tick: datetime) -> datetime:
        # Of an hour that repeats, this takes the first. A time that is skipped comes after the gap.
        return (tick.replace(tzinfo=local.tzinfo) if is_time_of_day else tick).astimezone(UTC)

    earlier = map(instant, croniter(schedule, start + _LARGEST_SHIFT).all_prev(datetime))
    later = map(instant, croniter(schedule, start - _LARGEST_SHIFT).all_next(datetime))
    return next(tick for tick in earlier if tick <= minute), next(tick for tick in later if tick > minute)
