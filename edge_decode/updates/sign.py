"""Signs a bundle's manifest, and through its checksums every file."""

from dataclasses import replace
from pathlib import Path

from edge_decode.manifest import SIGNATURE, Manifest
from edge_decode.storage.keys import signature_of
from edge_decode.updates.change import stage_manifest, transaction
from edge_decode.updates.verify import check_grammars


def sign(path: Path, private_key: Path) -> None:
    """Lists the added files as they stand, and replaces any earlier signature."""
    with transaction(path) as (signed, staged):
        bundle = replace(signed, is_signed=False)
        check_grammars(bundle)
        content = stage_manifest(bundle, staged)
        replace(bundle, manifest=Manifest.parse(path, content)).check_every_file()
        (staged / SIGNATURE).write_bytes(signature_of(content, private_key))
