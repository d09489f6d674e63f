"""`edge-decode tune`: trains a model on labelled examples, and makes a calibrated bundle of it.

`task` checks the examples and holds some out. `augmentation` varies the others, `sequences` spells
them as a device will, `replay` adds some free text, and `training` fits a LoRA to it all. PyTorch
is imported only for that.
"""

import json
import logging
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random

from edge_automata import Vocabulary
from edge_automata.sources import SourceBatch, derive_name, read_sources
from edge_decode import BundleError, Engine
from edge_decode.bundle.atomic import hold_lock
from edge_decode.bundle.reader import ENCODER_GRAPH, GRAMMARS, TUNING_FILE, Bundle, StrPath
from edge_decode.bundle.tuning import TuningRecord, read_tuning
from edge_decode.bundle.writer import update_bundle
from edge_decode.examples.encoder import load_encoder
from edge_decode.tools.labelled import DatasetError
from edge_decode.tools.teach import TeachOptions
from edge_export import ExportError, ExportOptions, export_bundle
from edge_export.bundle.staging import check_replaceable
from edge_export.onnx_import.folder import find_onnx
from edge_export.quiet import quiet_stage
from edge_export.tuning.replay import draw_replay
from edge_export.tuning.report import GrammarReport, TuneReport
from edge_export.tuning.sequences import Batch, make_batches
from edge_export.tuning.task import TuningTask

__all__ = ["TuneOptions", "TuneReport", "tune"]

Progress = Callable[[str], None]

_MAX_EPOCHS = 1000
_ADAPTER_FILES = ("adapter_config.json", TUNING_FILE)
"""Only a folder with both is an adapter that `tune` saved, and may be saved over."""

_log = logging.getLogger("edge_decode")


@dataclass(frozen=True)
class TuneOptions:
    export: ExportOptions = field(default_factory=ExportOptions)
    max_wrong: float | None = None
    """As for `teach`."""
    lists: Mapping[str, Sequence[str]] = field(default_factory=dict)
    epochs: float | None = None
    """How often each example is trained on. By default that is the more, the fewer they are."""
    seed: int = 0
    adapter: StrPath | None = None
    """A folder to also save the LoRA in, as PEFT does."""
    grammars: StrPath | None = None
    """A folder of more grammars to compile into the bundle, without examples."""

    def __post_init__(self) -> None:
        if self.epochs is not None and not 0 < self.epochs <= _MAX_EPOCHS:
            raise ExportError(
                f"epochs is {self.epochs}. Give a number above 0, up to {_MAX_EPOCHS}."
            )


def tune(
    model: str,
    data: Mapping[StrPath, StrPath],
    output: StrPath,
    options: TuneOptions | None = None,
    progress: Progress = lambda stage: None,
) -> TuneReport:
    """Tunes `model` and writes the bundle `output`. `data` maps grammar files to their examples.

    If anything fails, `output` is left unchanged, and the same call goes on where this one stopped.
    """
    options, output = options or TuneOptions(), Path(output)
    model = str(Path(model).resolve()) if Path(model).is_dir() else str(model)
    sources = _check_arguments(model, data, output, options)
    _warn_of_lost_tuning(output, {derive_name(str(grammar)) for grammar in data})
    with _open_workspace(output) as workspace:
        base = _export_base(model, workspace, options.export, progress)
        with update_bundle(base) as staged:
            sources.compile(Vocabulary.load(base), staged / GRAMMARS, progress)
        bundle = Bundle.open(base)
        engine = Engine.from_bundle(bundle, "auto", None)
        tasks = _read_tasks(data, engine, bundle, options, progress)

        progress("Varying the examples")
        random = Random(options.seed)
        drawn = [task.draw_sequences(options.epochs, random) for task in tasks]
        examples = [example for task in tasks for example in task.training]
        replay = draw_replay(engine, examples, sum(map(len, drawn)), random)
        batches = make_batches([*drawn, replay], random)
        adapter = _train(model, batches, options.seed, workspace, progress)
        grammars = {task.teacher.name: task.describe() for task in tasks}
        record = TuningRecord(bundle.manifest.model, options.seed, len(batches), grammars)
        record.write(adapter)

        reports: dict[str, GrammarReport] = {}

        def finish(folder: Path) -> None:
            sources.compile(Vocabulary.load(folder), folder / GRAMMARS, progress)
            reports.update(_calibrate(folder, tasks, record, engine))

        # The examples were read with the base's encoder, or without if that could not be had.
        export = (
            options.export if bundle.has_added(ENCODER_GRAPH) else options.export.without_encoder()
        )
        exported = export_bundle(str(adapter), output, export, progress, finish)
        if options.adapter:
            shutil.copyfile(output / TUNING_FILE, adapter / TUNING_FILE)  # now with its figures
            shutil.copytree(adapter, options.adapter, dirs_exist_ok=True)
    return TuneReport(exported, reports)


def _check_arguments(
    model: str, data: Mapping[StrPath, StrPath], output: Path, options: TuneOptions
) -> SourceBatch:
    """Refuses what can be refused at once, and returns every grammar to compile."""
    if not data:
        raise ExportError("there is nothing to tune on. Give a grammar and its examples.")
    if find_onnx(Path(model)):
        raise ExportError(f"{model}: is ONNX, which cannot be trained. Give its PyTorch weights.")
    check_replaceable(output)
    if options.adapter:
        folder = Path(options.adapter).resolve()
        is_other = folder.exists() and not all((folder / it).exists() for it in _ADAPTER_FILES)
        is_used = is_other and (folder.is_file() or any(folder.iterdir()))
        if is_used or folder.is_relative_to(output.resolve()) or folder == Path(model):
            raise ExportError(f"{options.adapter}: is in use. Save the adapter in a new folder.")
    for grammar, examples in data.items():
        if Path(grammar).is_dir():
            raise ExportError(
                f"{grammar}: is a folder. Give one grammar for each file of examples."
            )
        if not Path(examples).is_file():
            raise ExportError(f"{examples}: is not a file. Check the path.")
    sources = read_sources(map(str, [*data, *filter(None, [options.grammars])]))
    sources.check()
    return sources


def _warn_of_lost_tuning(output: Path, names: set[str]) -> None:
    with suppress(BundleError):  # there is no bundle yet, or one that is past using
        old = read_tuning(Bundle.open(output))
        if lost := sorted(old.grammars.keys() - names if old else ()):
            _log.warning(
                "Warning: %s is tuned for %s, and its new model will not be. Give that grammar and "
                "its examples too, or teach it again afterwards.",
                *(output, ", ".join(lost)),
            )


@contextmanager
def _open_workspace(output: Path) -> Iterator[Path]:
    """Yields a hidden folder beside the bundle, which is deleted only if the block succeeds."""
    target = output.resolve()
    workspace = target.with_name(f".{target.name}.tuning")
    workspace.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(hold_lock(workspace, wait=False))
        except BlockingIOError:
            raise ExportError(f"{output}: is being tuned already. Wait for that run.") from None
        yield workspace
        shutil.rmtree(workspace)


def _export_base(model: str, workspace: Path, options: ExportOptions, progress: Progress) -> Path:
    """Exports the model as it is, unless an earlier run has. A model that cannot be fails early.

    That bundle spells the training text, and shows what `teach` alone gives.
    """
    files = sorted(Path(model).iterdir()) if Path(model).is_dir() else []
    versions = [(it.name, it.stat().st_size, it.stat().st_mtime_ns) for it in files if it.is_file()]
    wanted = json.dumps([model, versions, options.encoder, options.profile.to_settings()]).encode()
    base, stamp = workspace / "base", workspace / "base.json"
    if not (stamp.exists() and stamp.read_bytes() == wanted):
        stamp.unlink(missing_ok=True)
        (workspace / "checkpoint.pt").unlink(missing_ok=True)
        shutil.rmtree(base, ignore_errors=True)
        export_bundle(model, base, options, progress)
        stamp.write_bytes(wanted)
    return base


def _read_tasks(
    data: Mapping[StrPath, StrPath],
    engine: Engine,
    bundle: Bundle,
    options: TuneOptions,
    progress: Progress,
) -> list[TuningTask]:
    """Raises DatasetError with the faults of all files."""
    encoder, teaching = (
        load_encoder(bundle),
        TeachOptions(options.max_wrong, options.lists, progress),
    )
    tasks, faults = [], list[str]()
    for grammar, examples in data.items():
        try:
            name = derive_name(str(grammar))
            tasks.append(TuningTask.read(name, Path(examples), engine, encoder, teaching))
        except DatasetError as error:
            faults += error.errors
    if faults:
        raise DatasetError(*faults)
    slots = {name for task in tasks for name in task.teacher.grammar.lists}
    if unknown := sorted(options.lists.keys() - slots):
        raise ExportError(f"no grammar to tune has a list named {unknown[0]!r}. Leave it out.")
    return tasks


def _train(
    model: str, batches: Sequence[Batch], seed: int, workspace: Path, progress: Progress
) -> Path:
    """Returns the folder of the trained adapter."""
    with quiet_stage(f"Loading {model} for training", progress):
        from edge_export.checkpoint.adapter import find_adapter
        from edge_export.checkpoint.loader import load_transformers_model
        from edge_export.tuning.training import train_adapter

        if find_adapter(model):
            raise ExportError(f"{model}: is an adapter. Tune its base model, on all the examples.")
        checkpoint = workspace / "checkpoint.pt"
        tuned = train_adapter(load_transformers_model(model), batches, seed, checkpoint, progress)
        tuned.peft_config["default"].base_model_name_or_path = model
        tuned.save_pretrained(workspace / "adapter", save_embedding_layers=False)
    return workspace / "adapter"


def _calibrate(
    folder: Path, tasks: Sequence[TuningTask], record: TuningRecord, base: Engine
) -> dict[str, GrammarReport]:
    """Teaches the new bundle in `folder`, and records its figures on the held-out examples."""
    with update_bundle(folder):
        pass  # lists the grammars and the encoder in the manifest, so that they can be read
    reports, grammars = {}, dict(record.grammars)
    with update_bundle(folder) as staged:
        bundle = Bundle.open(folder)
        engine = Engine.from_bundle(bundle, "auto", None)
        for teacher in (task.teacher for task in tasks):
            name, tuned = teacher.name, teacher.teach(engine, bundle, staged)
            cases = teacher.list_cases(grammars[name].trained_on)[: len(tuned.held_out.records)]
            reports[name] = GrammarReport(tuned, teacher.check(base, cases).report)
            grammars[name] = replace(grammars[name], held_out=reports[name].summarize())
        replace(record, grammars=grammars).write(staged)
    return reports
