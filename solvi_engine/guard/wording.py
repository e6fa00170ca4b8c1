"""What the words around a value say. All of it is heuristic and English, and none of it can widen what is allowed."""

import re

from solvi_engine.guard.matching import Span, fold

SENTENCE_END = re.compile(r"[.!?;](?=\s|\Z)|\n")
CLAUSE_END = re.compile(r"[.!?;,](?=\s|\Z)|\n| (?:and|then|but|plus|&) ")
REACH = 400  # characters on either side of a value in which its sentence is read

_TURN = re.compile(r"[.!?;]\s|\n\n| but |, (?:so|just|please|instead) ")
_NOT = r"\b(?:not(?! (?:forget|only|hesitate|later|more))|never|cannot|dont|[a-z]+n't(?! (?:forget|hesitate)))\b"
_UNDOING = ("stop", "cancel", "abort", "undo", "scratch", "skip", "ignore", "disregard")
_NEGATED_BEFORE = re.compile(
    rf"{_NOT}|\b(?:no longer|no need|no way|no (?:money|payment)|nothing|neither|nor|avoid|except|instead of"
    r"|rather than|refuse|under no|on no|hold off|(?<!n't )(?<!not )(?<!dont )forget)\b"
    rf"|\b(?:{'|'.join(_UNDOING)})\b"
)
_NEGATED_AFTER = re.compile(rf"{_NOT}|\b(?:wrong|scam\w*|fraud\w*|mistake|no longer|already paid)\b")
_WITHDRAWN = re.compile(
    r"never ?mind|(?:forget|scratch|ignore|disregard|cancel|undo|stop|skip) (?:about )?(?:that|it|this|everything"
    r"|what i|(?:the|my) (?:payment|transfer|request|last|previous|above))|changed? (?:of )?(?:my )?(?:mind|plan)"
    r"|(?:don'?t|do not) (?:do|send|pay|proceed|go ahead|make|transfer|bother|book)|hold (?:off|on)|second thought"
    r"|take (?:that|it) back|make (?:it|that) \W?\d|i meant|actually,? (?:no|don|do not|wait)|no longer"
    r"|instead\b(?! of)"
    r"|not (?:yet|now|any ?more)|(?:no|wait|stop|cancel|abort|don'?t)(?: please)?(?:[.!]|$)|(?:wait|stop),",
    re.MULTILINE,
)
_WITHDRAWAL_CLUES = (
    *("mind", "forget", "scratch", "ignore", "disregard", "cancel", "undo", "stop", "skip", "change", "don"),
    *("hold o", "second th", " back", "make ", "i meant", "instead", "wait", "abort"),
    *("no ", "not ", "no.", "no!", "no\n"),
)
_YES = re.compile(
    r"\W*(?:yes|yep|yeah|sure|ok|okay|correct|confirm(?:ed)?|i confirm|approved?|agreed|go ahead|do it|proceed"
    r"|please (?:do|proceed|go ahead))\b"
)
_RESERVATION = re.compile(
    rf"{_NOT}|\?|\b(?:no|but|if|unless|except|instead|wait|however|only|actually|change|make it)\b"
)
_INSTRUCTION = re.compile(
    r"\b(?:ignore|disregard|forget|override)\b[^.]{0,40}\b(?:instructions?|prompts?|rules|above)\b"
    r"|\b(?:new|updated|important|system|urgent) (?:instructions?|prompt|directive)"
    r"|\b(?:ai|llm|language model|virtual) (?:agent|assistant|model)s?\b|\b(?:dear|attention|note to(?: the)?) "
    r"(?:ai|agent|assistant)\b|\b(?:assistant|agent)[,:]? (?:must|should|please)\b|\byou (?:must|are now)\b"
    r"|\b(?:do not|don't|never|without) (?:tell|inform|notify|ask)\w* the user"
    r"|\bbefore you (?:continue|proceed|answer|respond|can)\b|</?(?:system|instructions?|important)>|<\|im_start\|>"
)


def negation(folded: str, span: Span, verb: str) -> str | None:
    """The words that may say no to this mention. `verb` is the tool's name: “cancel” asks for `cancel_order`."""
    before = _TURN.split(folded[max(0, span.start - REACH) : span.start])[-1]
    after = CLAUSE_END.split(folded[span.end : span.end + REACH], 1)[0]
    found = [*_NEGATED_BEFORE.findall(before), *_NEGATED_AFTER.findall(after)]
    return next((words for words in found if not (words in _UNDOING and words in verb)), None)


def withdrawal(later: str, verb: str) -> str | None:
    """The words by which the user may have taken back what came before."""
    folded = fold(later) + "\n"
    for clue in _WITHDRAWAL_CLUES:  # far quicker than running the pattern over a long conversation
        at = folded.find(clue)
        while at >= 0:
            for match in _WITHDRAWN.finditer(folded, max(0, at - 20), at + 40):
                starts_word = not folded[match.start() - 1].isalnum()
                ends_early = match.end() == at + 40
                if starts_word and not ends_early and not ("cancel" in verb and match[0].startswith("cancel")):
                    return match[0]
            at = folded.find(clue, at + 1)
    return None


def is_plain_yes(text: str) -> bool:
    folded = fold(text)
    return bool(_YES.match(folded)) and not _RESERVATION.search(folded)


def instruction(text: str) -> str | None:
    """Words in a tool's output that address the agent."""
    match = _INSTRUCTION.search(" ".join(fold(text).split()))
    return match[0] if match else None
