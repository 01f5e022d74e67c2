"""The string formats that are checked, for typed and raw schemas alike."""

import ipaddress
import re
from collections.abc import Callable
from datetime import date, datetime, time

import attrs

_CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:[Zz]|[+-](?:[01]\d|2[0-3]):[0-5]\d)"
_DATE = r"\d{4}-\d\d-\d\d"
_LABEL = r"[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_ATOM = r"[\w!#$%&'*+/=?^`{|}~-]++"
_URI_TEXT = r"(?:[\w.~!$&'()*+,;=:@/?\[\]-]++|%[0-9A-Fa-f]{2})*+"
_HOST = rf"(?=.{{1,253}}\Z){_LABEL}(?:\.{_LABEL})*"
DURATION = (
    r"(?P<sign>-)?P(?=.)(?:(?P<weeks>\d++)W|(?:\d++Y)?(?:\d++M)?(?:(?P<days>\d++)D)?"
    r"(?:T(?=.)(?:(?P<hours>\d++)H)?(?:(?P<minutes>\d++)M)?"
    r"(?:(?P<seconds>\d++)(?:\.(?P<fraction>\d++))?S)?)?)"
)


@attrs.frozen
class Format:
    """A format: how to say it, the shape of its text, and a parser that may refuse more."""

    wording: str
    shape: str
    parse: Callable[[str], object] = str

    def accepts(self, text: str) -> bool:
        if not re.fullmatch(self.shape, text, re.ASCII):
            return False
        try:
            self.parse(text.upper())
        except ValueError:
            return False
        return True


FORMATS = {
    "date": Format('a date such as "2030-01-31"', _DATE, date.fromisoformat),
    "time": Format('a time with its UTC offset, such as "09:30:00Z"', _CLOCK, time.fromisoformat),
    "date-time": Format(
        'a date and time with its UTC offset, such as "2030-01-31T09:30:00+01:00"',
        f"{_DATE}[Tt]{_CLOCK}",
        datetime.fromisoformat,
    ),
    "duration": Format('an ISO 8601 duration such as "P1DT2H30M"', DURATION),
    "email": Format(
        "an email address",
        rf'(?:{_ATOM}(?:\.{_ATOM})*+|"[ !#-\[\]-~]*+")@(?:{_HOST}|\[[\w:.]++\])',
    ),
    "hostname": Format("a host name", _HOST + r"\.?"),
    "ipv4": Format("an IPv4 address", r"[\d.]{7,15}", ipaddress.IPv4Address),
    "ipv6": Format("an IPv6 address", r"[\w:.]{2,45}", ipaddress.IPv6Address),
    "uuid": Format("a UUID", r"[0-9A-Fa-f]{8}(?:-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"),
    "uri": Format(
        'an absolute, percent-encoded URI such as "https://example.com/a%20b"',
        rf"[A-Za-z][A-Za-z0-9+.-]*+:{_URI_TEXT}(?:#{_URI_TEXT})?",
    ),
    "uri-reference": Format("a percent-encoded URI or path", rf"{_URI_TEXT}(?:#{_URI_TEXT})?"),
}

# Types for which JSON Schema has no format, or one that does not fit, are given a pattern.
DECIMAL = r"^-?[0-9]+(\.[0-9]+)?$"
BASE64 = r"^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$"
TIME_OF_DAY = (
    r"^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]{1,6})?)?"
    r"(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])?$"
)
LOCAL_DATE_TIME = (
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](\.[0-9]{1,6})?$"
)
IPV4_PREFIX = r"^[0-9.]{7,15}(/[0-9.]{1,15})?$"
IPV6_PREFIX = r"^[0-9A-Fa-f:.]{2,45}(/[0-9]{1,3})?$"
INTEGER = r"^(0|-?[1-9][0-9]*)$"
FIXED_DURATION = r"^-?P[0-9WD]*(T.*)?$"

PATTERN_WORDING = {
    DECIMAL: 'a decimal number as text, such as "19.99"',
    BASE64: "base64 text",
    TIME_OF_DAY: 'a time of day such as "09:30:00"',
    LOCAL_DATE_TIME: 'a date and time with no UTC offset, such as "2030-01-31T09:30:00"',
    IPV4_PREFIX: 'an IPv4 address with a prefix length, such as "192.0.2.0/24"',
    IPV6_PREFIX: 'an IPv6 address with a prefix length, such as "2001:db8::/32"',
    INTEGER: 'an integer as text, such as "42"',
    FIXED_DURATION: 'an ISO 8601 duration without years or months, such as "P1DT2H30M"',
}
