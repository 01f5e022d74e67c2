"""A skill of two tools: its schema, a good call, a bad one, and a bundle. It needs no key."""

import json
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from decimal import Decimal
from typing import TypedDict

from tool4py import Skill, Tool, ToolError, Toolkit, ToolParam, bundle_skill, param, tool


class SplitParam(ToolParam):
    total: Decimal = param("The bill, before the tip", gt=0, le=10**9)
    people: list[str] = param("Who shares it", min_length=1, unique=True)
    tip_percent: int = param("The tip, in percent of the bill", default=0, ge=0, le=100)
    odd_cents: str = param("Who pays any odd cents", default="first", enum=["first", "last"])


class SplitBillTool(Tool[SplitParam]):
    """Split a bill evenly, to the cent."""

    read_only = True

    def execute(self, params: SplitParam) -> dict[str, Decimal]:
        cents = round(params.total * (100 + params.tip_percent))
        each, odd = divmod(cents, len(params.people))
        payers = (params.people if params.odd_cents == "first" else params.people[::-1])[:odd]
        return {name: Decimal(each + (name in payers)).scaleb(-2) for name in params.people}


class Stay(TypedDict):
    nights: int
    weekend_nights: int


@tool(read_only=True)
def count_nights(arrive: date, leave: date) -> Stay:
    """Count the nights of a stay, and how many of them are a Friday's or a Saturday's.

    Args:
        arrive: The day of arrival.
        leave: The day of departure.
    """
    if leave <= arrive:
        raise ToolError("The departure is not after the arrival.", suggestion="Check both dates.")
    nights = [arrive + timedelta(n) for n in range((leave - arrive).days)]
    return {"nights": len(nights), "weekend_nights": sum(n.weekday() in (4, 5) for n in nights)}


travel = Skill(
    "Travel",
    "Work out the nights and the costs of a shared trip",
    [SplitBillTool(), count_nights],
    guide="Never do the arithmetic yourself: count the nights first, then split the bill.",
)
toolkit = Toolkit([travel])

if __name__ == "__main__":
    print(toolkit.instructions(), end="\n\n")
    print(json.dumps(toolkit.schemas("mcp")[0], indent=2))
    for arguments in (
        '{"total": "100.00", "people": ["Ana", "Bo", "Chen"], "tip_percent": 10}',
        '{"total": "100.00", "peeple": ["Ana"], "odd_cents": "frist"}',
    ):
        print(f"\nsplit_bill {arguments}")
        print(toolkit.sync.call("split_bill", arguments).text)

    # A bundle is a folder with which any agent that has a shell can run the skill's tools.
    with tempfile.TemporaryDirectory() as folder:
        bundle = bundle_skill(travel, folder)
        arguments = '{"arrive": "2030-03-01", "leave": "2030-03-04"}'
        print(f"\npython {bundle.name}/scripts/call.py count_nights '{arguments}'", flush=True)
        script = bundle / "scripts/call.py"
        subprocess.run([sys.executable, script, "count_nights", arguments], check=True)
