"""A guarded payment tool. `bank.py WORKSPACE IBAN` makes one call; `bank.py WORKSPACE ID` resumes one."""

import os
import sys
from pathlib import Path

import solvi_engine as sv

KNOWN = "DE89370400440532013000"


def make(storage=None, **options):
    guard = sv.Guard(storage, name="payments", **options)

    @guard.tool(ground={"iban": "whole", "amount": "token"}, once=True)
    def pay(iban: str, amount: float) -> str:
        with Path("paid").open("a") as file:
            print(amount, iban, file=file)
        if Path("crash").exists():
            os._exit(9)
        if Path("timeout").exists():
            raise TimeoutError("the bank did not answer")
        return f"paid {amount}"

    @guard.policy("pay")
    def not_frozen() -> bool:
        """The account is frozen."""
        return not Path("frozen").exists()

    @guard.policy("pay", on_fail="escalate")
    def known_payee(iban: str) -> bool:
        """A new payee needs a person."""
        return iban.replace(" ", "").upper() == KNOWN

    return guard


guard = make()

if __name__ == "__main__":
    folder, what = sys.argv[1:]
    with sv.Workspace(folder) as workspace:
        call = {"name": "pay", "arguments": {"iban": what, "amount": 250}}
        asked = [{"role": "user", "content": f"Pay 250 to {what}."}]
        print((make(workspace).resume(what) if "-" in what else make(workspace).call(call, asked)).outcome)
