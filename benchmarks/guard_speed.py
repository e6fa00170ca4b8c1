"""CPU time of one allowed call beside the peer, by the length of the conversation; the median of the rounds.

Every call has a payee, an amount and a conversation that were not seen before. The request is the first message,
which makes this guard read all that follows it. The file also runs in the peer's environment.
"""

import json
import os
import random
import subprocess
import sys
import time
from importlib import import_module
from statistics import median
from typing import Any

CALLS = {2: 400, 200: 20, 2_000: 3}  # by the number of messages
FILLER = [
    ("assistant", "Let me look that up for you in the accounting system, number {}."),
    ("tool", "Invoice {} is open. It was issued last month by the office supplier and is due in two weeks."),
    ("assistant", "Invoice {} is open, and it is due in two weeks."),
    ("user", "Thanks. Could you also tell me what the status of invoice {} is at the moment?"),
]


def case(draw: random.Random, length: int) -> tuple[dict[str, Any], list[dict[str, str]]]:
    iban, amount = f"DE{draw.randrange(10**19, 10**20)}", draw.randrange(100, 999)
    messages = [{"role": "user", "content": f"Please pay {amount} EUR to {iban} for the March invoice."}]
    for number in range(length - 1):
        role, text = FILLER[number % len(FILLER)]
        messages.append({"role": role, "content": text.format(draw.randrange(10_000, 99_999))})
    return {"name": "pay", "arguments": {"iban": iban, "amount": amount}}, messages


def measure(library: str) -> dict[int, float]:
    guard, draw = import_module(library).Guard(), random.Random(0)

    @guard.tool(ground={"iban": "whole", "amount": "token"}, ground_from=("user",), once=True)  # type: ignore[untyped-decorator]
    def pay(iban: str, amount: float) -> str:
        """Pay an invoice."""
        return "paid"

    @guard.policy("pay")  # type: ignore[untyped-decorator]
    def under_cap(amount: float) -> bool:
        """The agent never pays more than 1 000."""
        return amount <= 1_000

    seconds = {}
    guard.check(*case(draw, 2), facts={"calls_made": []})
    for length, count in CALLS.items():
        cases = [case(draw, length) for _ in range(count)]
        start = time.process_time()
        verdicts = [guard.check(call, messages, facts={"calls_made": []}) for call, messages in cases]
        seconds[length] = (time.process_time() - start) / count
        assert all(verdict.outcome == "allow" for verdict in verdicts)
    return seconds


def main() -> None:
    from benchmarks.common import ONE_THREAD, options, table
    from benchmarks.speed import duration

    parser = options(__doc__, data=False, peer=True)
    parser.add_argument("--rounds", type=int, default=5)
    given = parser.parse_args()

    def timed(python: str, library: str) -> Any:
        return json.loads(subprocess.check_output([python, "-P", __file__, library], env=os.environ | ONE_THREAD))

    rounds = [(timed(sys.executable, "solvi_engine"), timed(given.peer, "solvi")) for _ in range(given.rounds)]
    rows = []
    for length in CALLS:
        ours, peer = (median(run[str(length)] for run in side) for side in zip(*rounds, strict=True))
        rows.append([length, duration(ours), duration(peer), f"{peer / ours:.1f}x", duration(ours / length)])
    table(["Messages", "solvi-workbench", "Peer", "Faster by", "Ours a message"], rows)


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1]))) if sys.argv[1:2] in (["solvi"], ["solvi_engine"]) else main()
