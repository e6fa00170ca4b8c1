"""Adds a verdict to a ledger without loading the rest of the engine, which would double the hook's time."""

from contextlib import closing

from solvi_engine.audit.files import Location
from solvi_engine.audit.notary import Notary
from solvi_engine.audit.opening import open_database
from solvi_engine.errors import StorageError
from solvi_engine.hook.records import HookBody
from solvi_engine.ledger.chain import Ledger, find_seq
from solvi_engine.ledger.marks import mark_of, prepare_marks


class ViewlessLedger(Ledger):
    """It leaves the views' layout as it finds it, so it can take only records that no view takes in."""

    def _open(self) -> None:
        pass


def add_verdict(location: Location, verdict: HookBody) -> bool:
    """False if that takes the whole workspace: to start it, to bring it up to date, or to say what is wrong."""
    try:
        database = open_database(location, create=False)
    except StorageError:
        return False
    with closing(database):
        prepare_marks(database)
        ledger = ViewlessLedger(database, ())
        with database.read() as connection:
            if not connection.layout_stamp() or mark_of(connection, "arriving"):
                return False
        database.in_use = True
        notary = Notary(ledger)
        try:
            ledger.query(find_seq, 1)  # An earlier version's tables would take the record, but not its checkpoint.
            ledger.add(verdict)
        except StorageError:
            return False
        notary.settle()
    return True
