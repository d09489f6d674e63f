"""The report for a person: a label and a line for each finding."""

from collections.abc import Iterator

from edge_decode.doctor.report import Report, megabytes

_Rows = Iterator[tuple[str, str]]


def as_text(report: Report) -> str:
    """Without the problems and warnings, which belong on stderr."""
    rows = [*_host(report), *_nvidia(report), *_runtime(report), *_outlook(report)]
    width = max(len(label) for label, _ in rows)
    return "\n".join(f"{label:{width}}  {finding}" for label, finding in rows)


def _host(report: Report) -> _Rows:
    host, memory = report.host, report.memory
    yield "System", f"{host.system} on {host.architecture}, Python {host.python}"
    if host.board:
        yield "Board", host.board
    if host.l4t:
        yield "JetPack", f"{host.jetpack or 'unknown'} (L4T {host.l4t})"
    yield (
        "Threads",
        f"{host.threads}" + (f" (CPU quota {host.cpu_quota:g})" if host.cpu_quota else ""),
    )
    sizes = {"available": memory.available, "in all": memory.total, "as a limit": memory.limit}
    known = (f"{megabytes(size)} {kind}" for kind, size in sizes.items() if size is not None)
    yield "Memory", ", ".join(known) or "unknown"


def _nvidia(report: Report) -> _Rows:
    nvidia = report.nvidia
    for gpu in nvidia.gpus:
        memory = "shares the memory" if gpu.integrated else megabytes(gpu.memory)
        yield "GPU", f"{gpu.name}, compute capability {gpu.capability}, {memory}"
    if not nvidia.gpus:
        yield "GPU", "none that CUDA can use"
    releases = {
        "driver": nvidia.driver,
        "driver for CUDA": nvidia.driver_cuda,
        "CUDA": nvidia.cuda,
        "cuDNN": nvidia.cudnn,
        "TensorRT": nvidia.tensorrt,
    }
    if any(releases.values()):
        yield "NVIDIA", ", ".join(f"{name} {found or 'none'}" for name, found in releases.items())


def _runtime(report: Report) -> _Rows:
    runtime = report.runtime
    facts = [runtime.version or "does not load", *(f"wheel {each}" for each in runtime.wheels)]
    if runtime.cuda:
        facts.append(f"for CUDA {runtime.cuda}")
    yield "ONNX Runtime", ", ".join(facts)
    if runtime.error is None:
        for name, provider in report.providers.items():
            error = (provider.error or "").removeprefix(f"device {name}: ")
            yield f"  {name}", "works" if provider.works else f"no: {error}"
    kernels = report.kernels
    yield "Kernels", kernels.state + (f", in {kernels.folder}" if kernels.folder else "")


def _outlook(report: Report) -> _Rows:
    if report.bundle:
        yield "Bundle", str(report.bundle)
    device = report.device
    yield "Device", f"{device.asked}. {device.reason if device.provider else 'It will not work.'}"
    yield "Profile to use", report.profile
    yield "Wheel to use", report.install
    yield "Untested", f"never run on their hardware: {', '.join(report.untested)}"
