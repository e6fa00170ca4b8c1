"""A small rule system that several tests share."""

from datetime import date

import solvi_engine as sv

QUESTION = sv.Question("approve", "Grant the leave?", sv.Answer.choice(["approve", "needs_manager", "reject"]))


def catalog(notice_days=14):
    steps = sv.Catalog()

    @steps.fn
    def days(start, end):
        return (end - start).days + 1

    @steps.check(hard=True, then={"approve": "reject"})
    def enough_balance(balance: int, days):
        return balance >= days

    @steps.check
    def enough_notice(start, today, days):
        return days < 5 or (start - today).days >= notice_days

    @steps.rule("approve")
    def approve(enough_notice):
        return "approve" if enough_notice else "needs_manager"

    return steps


def system(storage=None, notice_days=14, **options):
    return sv.System(catalog(notice_days), [QUESTION], name="leave", storage=storage, **options)


def case(**changes):
    return {"start": date(2026, 5, 20), "end": date(2026, 5, 27), "today": date(2026, 5, 1), "balance": 20} | changes


def escalating(storage, options=("pay", "refuse")):
    """A system that hands every case to a person."""
    steps = sv.Catalog()
    steps.rule("route")(lambda text: None)
    question = sv.Question("route", "What now?", sv.Answer.choice(options))
    return sv.System(steps, [question], name="claims", storage=storage)
