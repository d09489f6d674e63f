"""`doctor` with the GPU wheel. To be listed, or even to start, is not to work."""

from edge_decode.tools.doctor.checks import examine


def test_providers_that_start_but_compute_nothing_do_not_work():
    report = examine(None, "cuda")
    works = {name: provider.works for name, provider in report.providers.items()}
    assert works == {"tensorrt": False, "cuda": False, "cpu": True}
    (problem,) = report.problems
    assert "gave a wrong result" in problem
    assert [gpu.capability for gpu in report.nvidia.gpus] == ["8.7"]
    assert report.nvidia.cuda.startswith(f"{report.runtime.cuda}.")
    assert report.nvidia.tensorrt.startswith("10.")
