"""The Ed25519 key that signs checkpoints and erasures. `cryptography` is loaded on first use."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

import msgspec

from solvi_engine.audit.files import write_text
from solvi_engine.errors import StorageError
from solvi_engine.ledger.erasures import Handover
from solvi_engine.ledger.records import Body

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


class KeyBody(Body):
    """From here on, this key signs the checkpoints."""

    kind = "key"
    key: str
    previous: str
    by: str


class SigningKey(msgspec.Struct, frozen=True):
    secret: str
    earlier: tuple[Handover, ...] = ()  # oldest first

    @classmethod
    def new(cls) -> Self:
        return cls(os.urandom(32).hex())

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            if os.name == "posix" and path.stat().st_mode & 0o077:
                raise StorageError(f"Others can read the signing key {path}. Run chmod 600 on it, then rotate it.")
            key = msgspec.json.decode(path.read_bytes(), type=cls)
            key._private()
        except (OSError, ValueError) as error:
            raise StorageError(
                f"The signing key {path} cannot be read ({error}). Remove it to get a new one."
            ) from None
        return key

    def save(self, path: Path) -> None:
        try:
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"The signing key cannot be kept in {path.parent}: {error.strerror}.") from None
        write_text(path, msgspec.json.encode(self).decode(), replace=True)

    @property
    def public(self) -> str:
        return self._private().public_key().public_bytes_raw().hex()

    def sign(self, message: str) -> str:
        return self._private().sign(message.encode()).hex()

    def successor(self) -> "SigningKey":
        key = SigningKey.new()
        return SigningKey(key.secret, (*self.earlier, Handover(self.public, self.sign(_handover_message(key.public)))))

    def _private(self) -> "Ed25519PrivateKey":
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

        return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(self.secret))


def signers(message: str, key: str, signature: str, earlier: Sequence[Handover]) -> list[str]:
    """`key` and the keys that handed over to it; none if any of the signatures is wrong."""
    keys = [*(handover.key for handover in earlier), key]
    handed_over = all(
        _is_signed(_handover_message(next_key), handover.key, handover.signature)
        for handover, next_key in zip(earlier, keys[1:], strict=True)
    )
    return keys if handed_over and _is_signed(message, key, signature) else []


def erasure_message(previous: bytes, records: Sequence[int]) -> str:
    """`previous` is the hash of the record before the erasure, so that a signature fits in one place only."""
    return f"solvi erasure 1\n{previous.hex()}\n{' '.join(map(str, records))}\n"


def _handover_message(next_key: str) -> str:
    return f"solvi key 1\n{next_key}\n"


def _is_signed(message: str, key: str, signature: str) -> bool:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    try:
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)).verify(bytes.fromhex(signature), message.encode())
    except (InvalidSignature, ValueError):
        return False
    return True
