"""Repair of text: finding the one JSON value in what is not quite JSON.

The text is rewritten token by token and then parsed strictly, so nothing gets through here
that the strict parser would refuse for what it holds.
"""

import re
from typing import Any

from .._errors import InvalidArguments
from .._schema.values import equality_key
from .parsing import MalformedJson, parse_exactly, refusal, truncated_error

_MAX_TOKENS = 500_000
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')|(?P<unclosed>["'])"""
    r"|(?P<open>[\[{(])|(?P<close>[\]})])|(?P<comma>,)|(?P<word>(?:True|False|None)\b)"
    r"""|(?P<escaped_space>\\[nrt])|\w++|\s++|.""",
    re.DOTALL,
)
_IN_STRING = re.compile(r"""\\x[0-9a-fA-F]{2}|\\U000[0-9a-fA-F]{5}|\\.|["\n\r\t]""", re.DOTALL)
_ESCAPES = {"\\'": "'", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_WORDS = {"True": "true", "False": "false", "None": "null"}

_TAG = r"</?[\w|｜▁:.-]++>"
_OPENING = re.compile(rf"(?:[\s\ufeff]|\\[nrt]|(?:```++|~~~++) *+[\w-]*+|`|{_TAG})*+")
_CLOSING = re.compile(rf"(?:[\s`~]|\\[nrt]|{_TAG})*+")
# Text that carries on the JSON is not prose: the object would be a fragment of something larger.
_LEADS_IN = re.compile(r"""(?:\[|["']\s{0,9}:)\Z""")
_CARRIES_ON = re.compile(r"""\s*+(?:[\]:]|,?\s*+["'][^"']*+["']\s*+:|,\s*+(?:["']|\Z))""")


def read_leniently(data: bytes, *, allow_prose: bool) -> tuple[Any, list[str]]:
    """Parse a call's arguments, and list the repairs that it took.

    Raises:
        InvalidArguments: They are truncated, or have no single meaning.
    """
    repairs: list[str] = []
    for _ in range(3):
        try:
            value = parse_exactly(data)
        except MalformedJson as error:
            if error.code != "invalid_arguments":
                raise
            value = _extract(data, allow_prose, repairs, error)
        if not isinstance(value, str):
            break
        repairs.append("the arguments were encoded twice")
        data = value.encode()
    if value is None:
        return {}, [*repairs, "no arguments were read as {}"]
    return value, repairs


def read_embedded(text: str) -> Any:
    """The array or object that is the whole of some text, or `None`."""
    text = text.strip()
    if not text.startswith(("[", "{")):
        return None
    try:
        try:
            return parse_exactly(text.encode())
        except MalformedJson:
            rewritten, end = _rewrite(text, 0)
            return parse_exactly(rewritten.encode()) if end == len(text) else None
    except InvalidArguments:
        return None


def _extract(data: bytes, allow_prose: bool, repairs: list[str], error: InvalidArguments) -> Any:
    try:
        text = data.decode()
    except UnicodeDecodeError:
        raise refusal("the arguments are not UTF-8 text") from None
    if text.strip("\ufeff \t\r\n") in ("", "None"):
        return None
    values: list[Any] = []
    gaps: list[str] = []
    position = 0
    while (start := text.find("{", position)) >= 0:
        gaps.append(text[position:start])
        rewritten, position = _rewrite(text, start)
        values.append(parse_exactly(rewritten.encode()))
        if len(values) == 1 and rewritten != text[start:position]:
            repairs.append("Python literals, trailing commas or raw line breaks were made JSON")
        if len(values) > 1 and (
            len(values) > 10 or equality_key(values[-1]) != equality_key(values[0])
        ):
            raise refusal("there is more than one object; send one, or make a call for each")
    if not values:
        raise error
    if len(values) > 1:
        repairs.append("the same object was given more than once")
    before, *between = gaps
    after = text[position:]
    opening = [before, *(gap.strip().removeprefix(",") for gap in between)]
    if all(map(_OPENING.fullmatch, opening)) and _CLOSING.fullmatch(after):
        if before.strip() or after.strip():
            repairs.append("the fence or tag round the object was removed")
    elif _is_fragment(gaps, after):
        raise error
    elif allow_prose:
        repairs.append("the text round the object was ignored")
    else:
        raise refusal("there is text outside the object; send the JSON object alone")
    return values[0]


def _is_fragment(gaps: list[str], after: str) -> bool:
    leads_in = _LEADS_IN.search(gaps[0].rstrip()[-20:])
    return bool(leads_in or _CARRIES_ON.match(after) or "}" in "".join(gaps) + after)


def _rewrite(text: str, start: int) -> tuple[str, int]:
    """The bracketed value at `start`, in JSON's spelling, and where it ends."""
    out: list[str] = []
    brackets: list[tuple[str, int]] = []
    with_comma: set[int] = set()
    last = 0
    for token in _TOKEN.finditer(text, start):
        kind, piece = token.lastgroup, token[0]
        if len(out) > _MAX_TOKENS:
            raise refusal("the arguments are not valid JSON, and too long to mend")
        if kind == "unclosed":
            out.append('"')
            break
        if kind == "string":
            piece = _string(piece)
        elif kind == "word":
            piece = _WORDS[piece]
        elif kind == "escaped_space":
            piece = " "
        elif kind == "open":
            brackets.append((piece, len(out)))
        elif kind == "comma":
            # Only a comma that follows a value may turn out to be a trailing one.
            piece = ", " if out[last] in ("{", "[", "(", ",", ", ") else ","
            with_comma.add(brackets[-1][1])
        elif kind == "close":
            opener, at = brackets.pop()
            # `(1)` is not a tuple.
            if opener + piece == "()" and (at in with_comma or at == last):
                out[at], piece = "[", "]"
            if out[last] == ",":
                out[last] = ""
            if not brackets:
                return "".join([*out, piece]), token.end()
        if not piece.isspace():
            last = len(out)
        out.append(piece)
    for opener, at in brackets:
        out[at] = "[" if opener == "(" else opener
    parse_exactly("".join(out).encode())  # Names a fault that comes before the end.
    raise truncated_error()


def _string(literal: str) -> str:
    def respell(match: re.Match[str]) -> str:
        piece = match[0]
        if len(piece) > 2:
            code = int(piece[2:], 16)
            return f"\\u{code:04x}" if code < 0x10000 else chr(code)
        if piece == "\\/" and literal[0] == "'":
            return "\\?"  # Python keeps this backslash and JSON drops it, so have it refused.
        return _ESCAPES.get(piece, piece)

    return f'"{_IN_STRING.sub(respell, literal[1:-1])}"'
