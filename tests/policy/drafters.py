"""Scripted drafters, as replies of the mock LLM. The benchmark uses them too."""

import json

from layer.mock_llm import completion


def rule(then, *clauses, **more):
    return {"when": [dict(zip(("column", "op", "value"), each, strict=False)) for each in clauses], "then": then} | more


def scripted(rules):
    """Replies with the rules of each key that the sentence holds."""

    def reply(request):
        sentence = json.loads(request["messages"][-1]["content"])["sentence"]
        return completion({"rules": [each for words, some in rules.items() if words in sentence for each in some]})

    return reply


LATE = rule("refuse", ("days_since_delivery", "gt", 90))
LARGE = rule(None, ("amount", "gt", 500))
DAMAGED = rule(
    "refund", ("reason", "eq", "damaged"), ("photo_attached", "eq", "yes"), ("days_since_delivery", "lte", 14)
)
CHEAPER = rule("refuse", ("reason", "eq", "found cheaper"))
FAITHFUL = {"ninety days": [LATE], "arrived damaged": [DAMAGED], "cheaper": [CHEAPER], "$500": [LARGE]}
CARELESS = {
    "ninety days": [
        LATE,
        rule("refuse", ("days_since_delivery", "gt", 60)),
        rule("refund", ("days_since_delivery", "gt", 90)),
        rule("refuse", ("days_since_delivery", "lte", 90)),
        rule("refuse", ("days_since_delivery", "gte", 90)),
        rule("refuse", ("days_since_delivery", "gt", 90), ("days_since_delivery", "lt", 90)),
    ],
    "changed their mind": [
        rule("refund", ("days_since_delivery", "gt", 30), sentence="refund after 30 days."),
        rule("refund", ("days_since_delivery", "gt", 30), sentence="Everyone gets a refund after 30 days."),
        rule("refuse", ("days_since_delivery", "gt", 30)),
        rule("refuse", ("mood", "eq", "changed")),
        rule("pay double", ("days_since_delivery", "gt", 30)),
        "__import__('os')",
    ],
    "arrived damaged": [rule("refund", ("reason", "eq", "damaged")), rule("refund", ("reason", "eq", "broken"))],
    "cheaper": [rule("refund", ("reason", "eq", "found cheaper"))],
    "$500": [rule(None, ("amount", "lte", 500)), rule(None, ("amount", "gt", "5,000.00"))],
}
