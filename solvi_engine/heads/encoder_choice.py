"""Which sentence encoder a fit uses: the one that was asked for, or the one that the texts' languages call for."""

from collections.abc import Sequence

from solvi_engine.errors import EncoderError
from solvi_engine.heads.encoder import Encoder, configured_encoder, get_encoder
from solvi_engine.heads.encoder_files import ENGLISH, MULTILINGUAL
from solvi_engine.heads.languages import MOST_MARGIN, lead, sampled_odds
from solvi_engine.progress import Progress

AUTOMATIC = "auto"
FOREIGN_SHARE = 0.05  # From this share of texts in other languages on, the multilingual encoder is chosen.


def encoder_for(choice: str, texts: Sequence[Sequence[str]], progress: Progress) -> tuple[Encoder | None, list[str]]:
    """The encoder, and notes for the report. One that was asked for by name is never replaced by another."""
    if choice != AUTOMATIC:
        return get_encoder(progress, choice), []
    notes = []
    try:
        if not configured_encoder() and (share := foreign_share(texts)) >= FOREIGN_SHARE:
            seen = f"About {share:.0%} of the texts are not in English"
            try:
                return get_encoder(progress, MULTILINGUAL), [f"{seen}, so the multilingual encoder reads them."]
            except EncoderError as error:
                notes.append(f"{seen}, but the multilingual encoder is missing, so fewer are answered. {error}")
        return get_encoder(progress), notes
    except EncoderError as error:
        return None, [f"Built from words alone, which usually answers fewer cases. {error}"]


def foreign_share(texts: Sequence[Sequence[str]]) -> float:
    """The share of rows whose longest text is clearly in another language than English."""
    sample = sampled_odds(texts)
    return sum(lead(odds, ["en"]) > MOST_MARGIN for odds in sample) / max(len(sample), 1)


def title_of(name: str) -> str:
    return {ENGLISH: "the English encoder", MULTILINGUAL: "the multilingual encoder"}.get(name, f"the encoder {name}")
