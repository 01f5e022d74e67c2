"""A waiting script of format 1, as it was first written. The fixture is never regenerated."""

from pathlib import Path

from tests.code_mode.shop import EFFECTS, shop
from tests.store.old_stores import connect


def test_the_script_goes_on_from_where_it_waited(tmp_path, effects):
    with connect(location := str(tmp_path / "calls.db")) as connection:
        path = Path(__file__).with_name("fixtures") / "version-1.sqlite.sql"
        connection.executescript(path.read_text("ascii"))
    toolkit = shop(effects.append, store=location).sync
    script, refund = toolkit.pending()
    toolkit.approve(refund.ticket)
    assert (toolkit.result(script.ticket).text, effects) == ("started\n3", EFFECTS[2:])
