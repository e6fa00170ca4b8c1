"""A simple model of one system's life: what was acknowledged, kept in lists. It knows no ledger and no SQL."""

from dataclasses import dataclass, field


@dataclass
class ExpectedVersion:
    model: int  # the number of the version that was fitted; the others only have other terms
    terms: dict  # "limit", above which an amount goes to a person, and "max_error"
    flagged: bool = False


@dataclass(eq=False)
class ExpectedDecision:
    id: str
    case: dict
    truth: str
    queued: bool
    history: list  # the decisions of this case that are not withdrawn, oldest first; they all share the list
    backlog_of: "ExpectedDecision | None" = None
    review: str | None = None
    reopened: bool = False

    @property
    def closed(self):
        return "withdrawn" if self not in self.history else None if self is self.history[-1] else "replaced"

    def latest_unchanged(self):
        last = self
        for later in self.history[self.history.index(self) :]:
            if later.case != self.case:
                break
            last = later
        return last


@dataclass
class ExpectedFile:
    batch: str
    rows: list  # (case, truth)
    decisions: list  # of each row
    new: list  # those that this file brought
    withdrawn: bool = False


@dataclass
class Expected:
    name: str = "refunds"
    archived: bool = False
    versions: dict = field(default_factory=dict)  # by number
    promotions: list = field(default_factory=list)  # the numbers that went live, in order
    decisions: dict = field(default_factory=dict)  # by id
    histories: dict = field(default_factory=dict)  # by key
    files: list = field(default_factory=list)
    reviews: set = field(default_factory=set)

    @property
    def live(self):
        return self.versions[self.promotions[-1]]

    def waits(self, decision):
        return decision.queued and not (decision.review or decision.closed or self.archived)

    def terms_of_promotion(self, number, restore):
        """Today's terms, unless it goes back to an earlier version of the live model."""
        chosen = self.versions[number]
        goes_back = chosen.model == self.live.model and number in self.promotions
        return chosen.terms if restore or goes_back else self.live.terms

    def would_lose_a_flag(self, number, terms):
        """Whether this version's model, under these terms, would go live as another version than its flagged one."""
        chosen = self.versions[number]
        last = next((each for each in self.promotions[::-1] if self.versions[each].model == chosen.model), None)
        return bool(last) and self.versions[last].flagged and (last != number or terms != chosen.terms)

    def has_flagged_twin(self, number, terms):
        chosen = self.versions[number]
        return any(
            each.flagged and each.model == chosen.model for each in self.versions.values() if each.terms == terms
        ) or (chosen.flagged and terms != chosen.terms)

    def went_live(self, number, model, terms):
        assert number <= len(self.versions) + 1
        version = self.versions.setdefault(number, ExpectedVersion(model, terms))
        assert (version.model, version.terms) == (model, terms)
        self.promotions.append(number)

    def known_file(self, rows):
        return next((each for each in self.files[::-1] if each.rows == rows and not each.withdrawn), None)

    def decided(self, case, truth, decision, in_file=None):
        """Check whether the case was rightly taken as known or new. `in_file` is its decision in the same file."""
        if in_file and in_file.closed != "withdrawn":
            history, known = in_file.history, in_file.latest_unchanged()
        else:
            history = self.histories.setdefault(case["request_id"], []) if "request_id" in case else []
            known = history[-1] if history and history[-1].case == case else None
        assert decision.repeated == bool(known)
        if known:
            assert decision.id == known.id
            return known
        return self.add(decision.id, case, truth, decision.verdicts["decision"], history)

    def add(self, id, case, truth, verdict, history, backlog_of=None):
        assert id not in self.decisions
        queued = verdict.by == "human" or bool(verdict.spot_check)
        history.append(ExpectedDecision(id, case, truth, queued, history, backlog_of))
        self.decisions[id] = history[-1]
        return history[-1]

    def withdraw(self, file):
        file.withdrawn, gone = True, set(file.new)
        for decision in self.decisions.values():
            if decision in gone or decision.backlog_of in gone:
                gone.add(decision)
                decision.history.remove(decision)
