"""The names of common languages, by their ISO 639 codes."""

_NAMES = {"ar": "Arabic", "cs": "Czech", "da": "Danish", "de": "German", "en": "English", "es": "Spanish"}
_NAMES |= {"fi": "Finnish", "fr": "French", "hu": "Hungarian", "id": "Indonesian", "it": "Italian", "ja": "Japanese"}
_NAMES |= {"nl": "Dutch", "no": "Norwegian", "pl": "Polish", "pt": "Portuguese", "ro": "Romanian", "ru": "Russian"}
_NAMES |= {"sv": "Swedish", "tr": "Turkish", "uk": "Ukrainian", "vi": "Vietnamese", "zh": "Chinese"}


def language_name(code: str) -> str:
    return _NAMES.get(code, f"the language with the code “{code}”")
