"""Hashing and checking passwords. argon2 is loaded on first use."""

import secrets
from functools import cache

from solvi_engine.errors import InputError

PASSWORD_LENGTHS = range(10, 1_001)  # shorter ones can be guessed; the upper end bounds the work of hashing


def _bytes(password: str) -> bytes:
    return password[: PASSWORD_LENGTHS.stop].encode(errors="surrogatepass")


def hash_of(password: str) -> str:
    from argon2 import PasswordHasher

    if len(password) not in PASSWORD_LENGTHS:
        raise InputError(f"A password has {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]:,} characters.")
    return PasswordHasher().hash(_bytes(password))


@cache
def _decoy() -> str:
    return hash_of(secrets.token_hex(16))


def matches(hashed: str | None, password: str) -> bool:
    """Takes as long for an unknown name as for a known one."""
    from argon2 import PasswordHasher
    from argon2.exceptions import VerificationError

    try:
        return PasswordHasher().verify(hashed or _decoy(), _bytes(password)) and hashed is not None
    except VerificationError:
        return False
