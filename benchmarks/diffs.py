"""What `diff` costs on very large enums and unions."""

import time

from tool4py._checks.changes import compare_schemas

TEXT, NULL = {"type": "string"}, {"type": "null"}


def _record(required, closed=True, **fields):
    record = {"type": "object", "properties": fields, "required": required}
    return {**record, "additionalProperties": not closed}


def _enum(numbers):
    return {**TEXT, "enum": [f"v{n}" for n in numbers]}


def _tagged(numbers, **more):
    return [_record(["kind"], kind={"const": f"k{n}"}, x=TEXT, **more) for n in numbers]


def _untagged(numbers, closed=True, **more):
    return [_record([f"f{n}"], closed, **{f"f{n}": TEXT}, **more) for n in numbers]


ENUMS = {
    "enum": _enum,
    "optional enum": lambda numbers: {"anyOf": [_enum(numbers), NULL]},
    "enum or a number": lambda numbers: {"anyOf": [_enum(numbers), {"type": "number"}]},
    "enum with a length": lambda numbers: {**_enum(numbers), "maxLength": 9},
}
UNIONS = {
    "constants": lambda numbers, **_: {"oneOf": [{"const": f"v{n}"} for n in numbers]},
    "patterns": lambda numbers, **_: {"anyOf": [{**TEXT, "pattern": f"^{n}$"} for n in numbers]},
    "tagged anyOf": lambda numbers, **more: {"anyOf": _tagged(numbers, **more)},
    "tagged oneOf": lambda numbers, **more: {"oneOf": _tagged(numbers, **more)},
    "untagged": lambda numbers, **more: {"oneOf": _untagged(numbers, **more)},
    "untagged and open": lambda numbers, **more: {"anyOf": _untagged(numbers, False, **more)},
}


def edits(make, count):
    """For each edit, the old schema and the new one."""
    new = {
        "one removed": make(range(1, count)),
        "one added, reversed": make(range(count, -1, -1)),
        "all replaced": make(range(count, 2 * count)),
    }
    if make in UNIONS.values():
        new["a field added to all"] = make(range(count), y=TEXT)
    old = _record([], x=make(range(count)))
    return {edit: (old, _record([], x=schema)) for edit, schema in new.items()}


def main() -> None:
    for count, kinds in [(10_000, ENUMS), (200, UNIONS)]:
        for name, make in kinds.items():
            for edit, schemas in edits(make, count).items():
                started = time.process_time()
                breaks = sum(change.breaking for change in compare_schemas("t", *schemas))
                seconds = time.process_time() - started
                print(f"{count:6,} {name:20}{edit:22}{seconds:6.2f} s{breaks:5} breaking")


if __name__ == "__main__":
    main()
