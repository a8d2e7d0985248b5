"""When `serve` starts runs."""

from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

from rulemill.config.values import seconds

CRON_FIELDS = 5


def is_cron(schedule: str) -> bool:
    return len(schedule.split()) == CRON_FIELDS


def _schedule(given: str) -> str:
    """Cron's fields are left to Prefect's parser, in `flows.schedules`, since Prefect is slow to import."""
    try:
        if not is_cron(given) and seconds(given) < 1:
            raise ValueError
    except ValueError:
        raise ValueError('must be cron in quotes, such as "0 6 * * 1-5", or an interval of 1s or more') from None
    return given


def _zone(given: str) -> str:
    try:
        ZoneInfo(given)
    except KeyError, ValueError, OSError:
        raise ValueError("must be a time zone such as Asia/Shanghai or UTC") from None
    return given


Schedule = Annotated[str, AfterValidator(_schedule)]
Zone = Annotated[str, AfterValidator(_zone)]
