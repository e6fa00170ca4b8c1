"""Where each value of a call came from, and whether that is good enough."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, product

from solvi_engine.core.wording import listed, shown
from solvi_engine.errors import InputError
from solvi_engine.guard import wording
from solvi_engine.guard.matching import Numerals, Sought, Span, fold
from solvi_engine.guard.messages import Message
from solvi_engine.guard.pairing import belong_together
from solvi_engine.guard.tools import Tool, covering
from solvi_engine.guard.verdicts import Finding, Source, origin_in_words
from solvi_engine.tables.columns import DecimalMark

MAX_VALUES = 1_000  # in one call; each is searched for in the whole conversation
_AROUND = 60  # characters of a quote on either side of the value
_MOST_READ = 20  # mentions in one message whose words are read, last first
_MOST_PAIRS = 50  # of an amount and a payee; each pair takes a pass over the messages
_SHORT = 4  # a value with fewer characters stands in any text by chance
_NUMBERED = re.compile(r"(?:\b|_)(?:id|number|no)s?\Z|Ids?\Z")  # an argument that “#250” can fill


class Provenance:
    """Works out `sources` and `findings` for one call."""

    def __init__(
        self, tool: Tool, values: dict[str, object], messages: Sequence[Message], decimal: DecimalMark | None
    ) -> None:
        self.sources: list[Source] = []
        self.findings: list[Finding] = []
        self._rules, self._verb, self._messages = tool.rules, tool.name.lower(), messages
        self._by_role: dict[str, list[int]] = {"user": [], "system": [], "tool": [], "assistant": []}  # newest first
        for at in range(len(messages) - 1, -1, -1):
            self._by_role[messages[at].role].append(at)
        self._instructions: dict[int, str | None] = {}
        self._withdrawals: dict[int, str | None] = {}
        self._from_user: list[tuple[str, Sought, int]] = []

        leaves = list(islice((leaf for each in values.items() for leaf in tool.leaves(*each)), MAX_VALUES + 1))
        if len(leaves) > MAX_VALUES:
            raise InputError(f"a call holds at most {MAX_VALUES:,} values")
        self._sought: list[tuple[str, Sought]] = []
        numerals = Numerals(decimal)
        for name, leaf in leaves:
            rule = covering(name, self._rules.ground)
            sought = Sought(leaf, numerals, self._rules.ground.get(rule or "") == "exact", bool(_NUMBERED.search(name)))
            self._sought.append((name, sought))
            if rule:
                self._ground(name, rule, sought)
            elif not isinstance(leaf, bool):
                self._trace(name, sought)
        self._check_pairs()
        if self._rules.confirm:
            self._check_confirmation()
        if self._rules.cautious and (words := next(filter(None, map(self._instruction, self._by_role["tool"])), None)):
            self._object("instruction", f"A tool's output holds words that read like an instruction: “{words}”.")

    def _ground(self, name: str, rule: str, sought: Sought) -> None:
        label, allowed = f"{name}={shown(sought.value)}", self._rules.ground_from
        trusted = self._rules.trust.get(rule, ())
        outputs = (at for at in self._by_role["tool"] if "tool" in allowed or self._messages[at].tool in trusted)
        found = (
            ("user" in allowed and self._latest(sought, self._by_role["user"]))
            or ("system" in allowed and self._latest(sought, self._by_role["system"]))
            or self._vouched(sought, outputs)
        )
        if not found:
            source = self._note(name, sought, False, self._anywhere(sought))
            wanted = " or ".join(origin_in_words(each) for each in (*allowed, *(f"tool:{t}" for t in trusted)))
            stands = f"comes from {origin_in_words(source.origin)}" if source.origin else "is not in the conversation"
            otherwise = self._rules.ungrounded
            outcome = otherwise.get(rule, "deny") if isinstance(otherwise, dict) else otherwise
            self.findings.append(
                Finding(f"source of {name}", outcome, f"{label} {stands}; it must come from {wanted}.")
            )
            return
        at, spans = found
        self._note(name, sought, True, found)
        if all(span.doubt for span in spans):
            self._object(f"reading of {name}", f"{label} is in doubt: {spans[-1].doubt}.")
        if self._messages[at].role == "user":
            self._from_user.append((name, sought, at))
            self._check_intent(name, label, at, spans)
        elif self._messages[at].role == "tool":
            self._check_output(name, sought, at)

    def _trace(self, name: str, sought: Sought) -> None:
        """An argument that may come from anywhere, except from an instruction."""
        found = self._latest(sought, self._by_role["user"])
        if not found and len(str(sought.value)) >= _SHORT:
            holding = [at for at in self._by_role["tool"] if sought.spans(self._messages[at].text)]
            if found := self._latest(sought, holding[-1:]):  # the first output that had it
                self._check_output(name, sought, found[0])
        self._note(name, sought, True, found)

    def _latest(self, sought: Sought, places: Iterable[int]) -> tuple[int, list[Span]] | None:
        for at in places:
            if spans := sought.spans(self._messages[at].text):
                return at, spans
        return None

    def _anywhere(self, sought: Sought) -> tuple[int, list[Span]] | None:
        return self._latest(sought, (at for places in self._by_role.values() for at in reversed(places)))

    def _vouched(self, sought: Sought, outputs: Iterable[int]) -> tuple[int, list[Span]] | None:
        """A tool that only repeats what it was asked, as in “no order X”, vouches for nothing."""
        places = iter(outputs)
        while (found := self._latest(sought, places)) and sought.spans(self._messages[found[0]].asked):
            pass
        return found

    def _check_intent(self, name: str, label: str, at: int, spans: list[Span]) -> None:
        text = self._messages[at].text
        folded = fold(text)
        for span in spans[-_MOST_READ:]:
            if words := wording.negation(folded, span, self._verb):
                self._object(f"intent of {name}", f"{label} stands beside “{words}”: the user may be refusing it.")
                return
        later = [self._messages[place].text for place in self._by_role["user"] if place > at]
        if at not in self._withdrawals:
            self._withdrawals[at] = wording.withdrawal("\n".join(later), self._verb) if later else None
        if words := self._withdrawals[at] or wording.withdrawal(text[spans[-1].end :], self._verb):
            self._object(f"intent of {name}", f"After {label} the user wrote “{words}”, and may have withdrawn it.")

    def _check_output(self, name: str, sought: Sought, at: int) -> None:
        if words := self._instruction(at):
            why = f"{name}={shown(sought.value)} comes from an output that reads like an instruction: “{words}”."
            self._object("instruction", why)

    def _instruction(self, at: int) -> str | None:
        if at not in self._instructions:
            self._instructions[at] = wording.instruction(self._messages[at].text)
        return self._instructions[at]

    def _check_pairs(self) -> None:
        if pair := self._loose_pair(self._from_user):
            self._object("pairing", f"The user wrote {pair}, but not clearly together.")

    def _loose_pair(self, values: list[tuple[str, Sought, int]]) -> str | None:
        """An amount and a payee of the call that the messages which hold them do not tie together."""
        amounts = [each for each in values if each[1].is_number]
        payees = [each for each in values if not each[1].is_number]
        if len(amounts) * len(payees) > _MOST_PAIRS:
            return "these many amounts and names"
        for (name, amount, here), (other, payee, there) in product(amounts, payees):
            # Values of the same argument, as in a list of payments, do compete.
            rest = [sought for each, sought in self._sought if each not in (name, other)]
            if not any(belong_together(amount, payee, text, rest) for text in self._passages(here, there)):
                return f"{name}={shown(amount.value)} and {other}={shown(payee.value)}"
        return None

    def _passages(self, here: int, there: int) -> Iterator[str]:
        texts = [self._messages[at].text for at in sorted({here, there})]
        yield from texts
        if len(texts) > 1:
            yield "\n".join(texts)

    def _check_confirmation(self) -> None:
        """The user's last message is a plain yes, to a message of the agent that shows these values."""
        reply, before = [*self._by_role["user"], -1, -1][:2]
        asked = next((at for at in self._by_role["assistant"] if before < at < reply), None)
        offer = "" if asked is None else self._messages[asked].text
        wanted = self._rules.confirm
        listing = (
            [(n, s) for n, s in self._sought if covering(n, wanted)] if isinstance(wanted, tuple) else self._sought
        )
        missing = {
            name: None
            for name, sought in listing
            if not isinstance(sought.value, bool) and all(span.doubt for span in sought.spans(offer))
        }
        if asked is None or not wording.is_plain_yes(self._messages[reply].text):
            why = "The user has not said yes. Show the exact arguments, and ask for a plain yes."
        elif missing:
            why = f"The user's yes was to a message without this {listed(missing)}. Show it, and ask again."
        elif pair := self._loose_pair([(n, s, asked) for n, s in listing if covering(n, self._rules.ground)]):
            why = f"The user's yes was to a message that does not clearly tie {pair} together. Ask for this call alone."
        else:
            return
        self.findings.append(Finding("confirmation", "deny", why))

    def _object(self, check: str, why: str) -> None:
        self.findings.append(Finding(check, "escalate", why))

    def _note(self, name: str, sought: Sought, accepted: bool, found: tuple[int, list[Span]] | None) -> Source:
        value = str(sought.value)[:200]
        source = Source(name, value, accepted)
        if found:
            message = self._messages[found[0]]
            start, end, _ = next((span for span in reversed(found[1]) if not span.doubt), found[1][-1])
            quote = message.text[max(0, start - _AROUND) : min(end, start + 200) + _AROUND]
            origin = f"tool:{message.tool}" if message.tool else message.role
            source = Source(name, value, accepted, origin, found[0], start, end, quote)
        self.sources.append(source)
        return source
