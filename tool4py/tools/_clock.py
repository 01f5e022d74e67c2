"""The date and time in an IANA zone."""

import difflib
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import attrs

from tool4py import DefinitionError, Tool, ToolError, ToolParam, param

# strftime's names would follow the host's locale.
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# A name that is a folder, or no relative path, is not reported as "not found".
_ZONE_ERRORS = (ZoneInfoNotFoundError, ValueError, OSError)


def _suggest_zone(name: str) -> str:
    if not (zones := sorted(available_timezones())):
        return "This machine has no time zone database: pip install tzdata"
    spellings = {form.lower(): zone for zone in zones for form in (zone, zone.split("/")[-1])}
    close = difflib.get_close_matches(name.lower().replace(" ", "_"), spellings, cutoff=0.75)
    if close:
        return f"Did you mean {' or '.join(dict.fromkeys(spellings[form] for form in close))}?"
    return "Give an IANA name, such as Europe/Paris or UTC."


class CurrentTimeParam(ToolParam):
    timezone: str | None = param(
        "An IANA time zone, such as Asia/Tokyo. Leave it out for the default zone.", default=None
    )


@attrs.frozen
class ZonedTime:
    """A time in ISO 8601 with its UTC offset, the zone, the weekday, and seconds since 1970."""

    time: str
    timezone: str
    weekday: str
    unix: int


class CurrentTime(Tool[CurrentTimeParam]):
    """Get the date, time and weekday now, in a time zone.

    Use it whenever an answer depends on today's date or the time. Do not use it to convert other
    dates, whose UTC offset may differ.
    """

    read_only = True
    idempotent = True

    def __init__(self, timezone: str = "UTC") -> None:
        """Set the default time zone.

        Args:
            timezone: The IANA name of the zone for calls that name none.

        Raises:
            DefinitionError: There is no such zone.

        Example:
            >>> from tool4py import Toolkit
            >>> from tool4py.tools import CurrentTime
            >>> Toolkit([CurrentTime("Asia/Tokyo")]).sync.call("current_time").data["timezone"]
            'Asia/Tokyo'
        """
        try:
            self._default = ZoneInfo(timezone)
        except _ZONE_ERRORS:
            raise DefinitionError(
                f"there is no time zone {timezone!r}. {_suggest_zone(timezone)}"
            ) from None

    def execute(self, params: CurrentTimeParam) -> ZonedTime:
        zone = self._default
        if name := params.timezone:
            try:
                zone = ZoneInfo(name)
            except _ZONE_ERRORS:
                raise ToolError(
                    f"There is no time zone {name!r}.",
                    code="not_found",
                    suggestion=_suggest_zone(name),
                ) from None
        now = datetime.now(zone).replace(microsecond=0)
        return ZonedTime(now.isoformat(), zone.key, _WEEKDAYS[now.weekday()], int(now.timestamp()))
