"""`edge-decode sign`: signs a bundle's manifest, whose checksums cover every file."""

from dataclasses import replace
from pathlib import Path

from edge_decode.bundle.manifest import SIGNATURE_FILE, Manifest
from edge_decode.bundle.signatures import create_signature
from edge_decode.bundle.writer import begin_transaction, stage_manifest
from edge_decode.tools.verify import check_grammars


def sign(path: Path, private_key: Path) -> None:
    """Lists the added files in the manifest, checks the bundle, and replaces any old signature."""
    with begin_transaction(path) as (opened, staged):
        bundle = replace(opened, is_signed=False)
        check_grammars(bundle)
        content = stage_manifest(bundle, staged)
        replace(bundle, manifest=Manifest.parse(path, content)).check_every_file()
        (staged / SIGNATURE_FILE).write_bytes(create_signature(content, private_key))
