"""A small built system that the tests of a system's life share."""

import solvi_engine as sv
from solvi_workbench.data import refunds

LARGE_TO_PERSON = [{"when": [{"column": "amount", "op": "gt", "value": 200}]}]


def build(workspace, count=700, **options):
    options = {"max_error": 0.1, "name": "refunds", "storage": workspace} | options
    return sv.build("decision", refunds.examples(count), **options)


def cases(count, first=5_000):
    return [refunds.request(number)[0] for number in range(first, first + count)]


def truth(case):
    return refunds.request(int(case["request_id"][2:]))[1]


def answer_all(workspace):
    for claim in workspace.reviews.claim("Ann", 10_000):
        workspace.reviews.answer(claim, truth(claim.input))


def ready_to_relearn(workspace):
    workspace.system("refunds").ask_many(cases(300))
    workspace.relearn("refunds")
    answer_all(workspace)


def relearned(workspace):
    ready_to_relearn(workspace)
    return workspace.relearn("refunds").version
