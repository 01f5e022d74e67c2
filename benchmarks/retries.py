"""How often a model's first retry succeeds, after our error text and after pydantic's.

The faulty calls are real models' answers to BFCL questions, from the folder ``TOOL4PY_CORPUS``.
Both arms get the same question, tool and faulty call, and one judge reads both retries:

- A retry is *valid* if its arguments fit the schema as they were sent, without repair.
- It is *right* if it is valid and equals BFCL's reference, where a default counts as left out.
  BFCL accepts more answers than this one, so that count is a lower bound.
"""

import argparse
import json
import os
import random
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any, Literal

import attrs
import pydantic

from tool4py import SchemaTool, Toolkit, validate

Json = dict[str, Any]

_SEED = 0
_MAX_TOKENS = 100
_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "null": None}


@attrs.frozen
class Case:
    """A call that both libraries refuse, with the error text of each."""

    row: Json
    tool: Json
    question: str
    errors: dict[str, str]


def _closed(schema: Json) -> Json:
    """A tool's schema that takes no unknown key, as that of a typed tool does not."""
    return {**schema, "additionalProperties": False}


def _annotation(schema: Json, name: str) -> Any:
    """The type that a user of pydantic would write for one of BFCL's schemas."""
    kind = schema.get("type")
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    if kind == "array":
        return list[_annotation(schema.get("items", {}), name)]
    if kind != "object" or "properties" not in schema:
        return dict if kind == "object" else _SCALARS.get(kind, Any)
    fields: Json = {
        f"field_{number}": (
            _annotation(child, key),
            pydantic.Field(... if key in schema.get("required", ()) else None, alias=key),
        )
        for number, (key, child) in enumerate(schema["properties"].items())
    }
    extra = "forbid" if schema.get("additionalProperties") is False else "allow"
    return pydantic.create_model(name, __config__={"extra": extra}, **fields)


def _our_error(tool: Json, arguments: str) -> str | None:
    toolkit = Toolkit([SchemaTool(tool["name"], "", tool["parameters"], lambda _: "ok")])
    result = toolkit.sync.call(tool["name"], arguments)
    return None if result.ok else result.text


def _pydantic_error(tool: Json, arguments: str) -> str | None:
    try:
        _annotation(tool["parameters"], tool["name"]).model_validate_json(arguments)
    except pydantic.ValidationError as error:
        return str(error)
    return None


_ARMS = {"tool4py": _our_error, "pydantic": _pydantic_error}


def _rows(path: Path) -> list[Json]:
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def cases(corpus: Path) -> list[Case]:
    """The calls that both refuse and that have a valid reference, in an order that is fixed."""
    questions = {row["id"]: row for row in _rows(corpus / "bfcl.jsonl")}
    tools = {row["key"]: row for row in _rows(corpus / "bfcl-tools.jsonl")}
    rows = _rows(corpus / "model-calls.jsonl")
    # Shuffling first keeps the others in place when a new repair takes one call out.
    random.Random(_SEED).shuffle(rows)
    found = []
    for row in rows:
        schema, asked = _closed(row["parameters"]), questions[row["id"]]
        if row["arguments"] is None or not row["reference"] or validate(schema, row["reference"]):
            continue
        offered = {tools[key]["name"]: tools[key]["description"] for key in asked["tools"]}
        tool = {"name": row["name"], "description": offered[row["name"]], "parameters": schema}
        errors = {arm: error(tool, json.dumps(row["arguments"])) for arm, error in _ARMS.items()}
        if all(errors.values()):
            found.append(Case(row, tool, asked["question"], errors))
    return found


def _retry(case: Case, arm: str, url: str, model: str) -> Json:
    """The model's next message."""
    call = {"name": case.tool["name"], "arguments": json.dumps(case.row["arguments"])}
    # The arms differ only in the last message, so a server can reuse its work on the rest.
    body = {
        "model": model,
        "temperature": 0,
        "max_tokens": _MAX_TOKENS,
        "tools": [{"type": "function", "function": case.tool}],
        "messages": [
            {"role": "user", "content": case.question},
            {
                "role": "assistant",
                "tool_calls": [{"id": "1", "type": "function", "function": call}],
            },
            # After a tool's message, the small model's template asks it for a sentence.
            {"role": "user", "content": case.errors[arm]},
        ],
    }
    request = urllib.request.Request(
        f"{url.rstrip('/')}/chat/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=600) as response:
        return json.load(response)["choices"][0]["message"]


def _arguments(case: Case, message: Json) -> str | None:
    """The arguments of the message's call, if it calls the tool again."""
    calls = (each["function"] for each in message.get("tool_calls") or ())
    return next((each["arguments"] for each in calls if each["name"] == case.tool["name"]), None)


def judge(case: Case, arguments: str | None) -> Literal["no call", "invalid", "valid", "right"]:
    """The best that can be said of a retry."""
    schema = case.tool["parameters"]
    if arguments is None:
        return "no call"
    if validate(schema, arguments):
        return "invalid"
    fields = schema["properties"].items()
    defaults = {key: field["default"] for key, field in fields if "default" in field}
    is_right = defaults | json.loads(arguments) == defaults | case.row["reference"]
    return "right" if is_right else "valid"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("url", help="an OpenAI-compatible server, as http://127.0.0.1:11434/v1")
    parser.add_argument("--model", default="smollm2")
    parser.add_argument("--cases", type=int, default=40)
    parser.add_argument("--verbose", action="store_true", help="show each error text and retry")
    options = parser.parse_args()
    if not (corpus := os.environ.get("TOOL4PY_CORPUS")):
        parser.error("set TOOL4PY_CORPUS to the folder that holds model-calls.jsonl")
    # A server reuses its work on a tool's schema while the cases for that tool follow each other.
    chosen = sorted(cases(Path(corpus))[: options.cases], key=lambda case: json.dumps(case.tool))
    counts = {arm: Counter[str]() for arm in _ARMS}
    for case in chosen:
        for arm, count in counts.items():
            message = _retry(case, arm, options.url, options.model)
            arguments = _arguments(case, message)
            count[verdict := judge(case, arguments)] += 1
            print(f"{case.row['id']:32}{arm:10}{verdict}", flush=True)
            if options.verbose:
                print(f"{case.errors[arm]}\n-> {arguments or message.get('content')}\n")
    print(f"\n| Of {len(chosen)} retries | Valid | Right | No call |\n|---|--:|--:|--:|")
    for arm, count in counts.items():
        valid = count["valid"] + count["right"]
        print(f"| After {arm}'s text | {valid} | {count['right']} | {count['no call']} |")


if __name__ == "__main__":
    main()
