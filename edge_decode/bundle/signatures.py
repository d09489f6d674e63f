"""Ed25519 signatures, with keys in PEM files as OpenSSL writes them."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from edge_decode.errors import BundleError

_MAX_KEY_BYTES = 1 << 16

_Key = TypeVar("_Key")


def generate_key(path: Path) -> Path:
    """Writes a private key to `path`, and returns the path of its public key, `path`.pub."""
    public = Path(f"{path}.pub")
    if existing := next(filter(os.path.lexists, (path, public)), None):
        raise BundleError(f"{existing}: exists already. Give the new key another name.")
    key, pem = Ed25519PrivateKey.generate(), serialization.Encoding.PEM
    private_pem = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    public_pem = key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo)
    try:
        path.touch(0o600, exist_ok=False)
        path.write_bytes(private_pem)
        public.write_bytes(public_pem)
    except OSError as error:
        raise BundleError(
            f"{path}: the key cannot be written: {error.strerror}. Name a new file in a folder "
            "that you may write to."
        ) from None
    return public


def create_signature(content: bytes, private_key: Path) -> bytes:
    key = _read_key(private_key, lambda pem: serialization.load_pem_private_key(pem, None))
    if not isinstance(key, Ed25519PrivateKey):
        raise BundleError(
            f"{private_key}: is not an unencrypted Ed25519 private key in PEM form. Make one "
            "with `edge-decode sign --new-key`."
        )
    return key.sign(content)


def is_signed_by(content: bytes, signature: bytes, public_key: Path) -> bool:
    key = _read_key(public_key, serialization.load_pem_public_key)
    if not isinstance(key, Ed25519PublicKey):
        raise BundleError(
            f"{public_key}: is not an Ed25519 public key in PEM form. Give the file that starts "
            "with BEGIN PUBLIC KEY."
        )
    try:
        key.verify(signature, content)
    except InvalidSignature:
        return False
    return True


def _read_key(path: Path, parse: Callable[[bytes], _Key]) -> _Key | None:
    try:
        with path.open("rb") as file:
            return parse(file.read(_MAX_KEY_BYTES))
    except OSError as error:
        raise BundleError(f"{path}: the key cannot be read: {error.strerror}.") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return None
