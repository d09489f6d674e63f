"""The provider that would run a bundle made for this machine, where no bundle is at hand."""

from collections.abc import Mapping

from edge_decode.doctor.report import Device, Provider, Verdict
from edge_devices import ProviderError
from edge_devices.profile import load_profile


def pick(device: str, providers: Mapping[str, Provider], *, wants_gpu: bool) -> Verdict:
    """`wants_gpu` is whether the machine or its ONNX Runtime suggests one."""
    try:
        order, reason = _order(device, wants_gpu)
    except ProviderError as error:
        return Verdict(Device(device, None, str(error)))
    failures: list[str] = []
    for name in order:
        if error_message := providers[name].error:
            failures.append(error_message)
        else:
            account = f"Running on {name}: {' '.join(failures) or reason}"
            return Verdict(Device(device, name, account), is_second_best=bool(failures))
    return Verdict(Device(device, None, failures[-1]))


def _order(device: str, wants_gpu: bool) -> tuple[tuple[str, ...], str]:
    """The providers to try, and the reason to give if the first works."""
    if device.lower() != "auto":
        return load_profile(device).providers, "it was asked for."
    if wants_gpu:
        return ("cuda", "cpu"), "it works, and comes first where a bundle has a graph for it."
    return ("cpu",), "there is no NVIDIA GPU."
