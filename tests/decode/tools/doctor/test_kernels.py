from edge_decode.tools.doctor.kernels import check_kernel_cache
from edge_decode.tools.warmup import cache_kernels


def test_the_cache_is_warm_once_the_kernels_are_cached():
    cache_kernels()
    kernels, warning = check_kernel_cache()
    assert (kernels.state, warning) == ("warm", None)


def test_a_cold_cache_is_left_cold(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "new"))
    kernels, warning = check_kernel_cache()
    assert (kernels.state, kernels.folder) == ("cold", str(tmp_path / "new" / "edge-decode"))
    assert "edge-decode cache-kernels" in warning
    assert list(tmp_path.iterdir()) == []


def test_a_cache_that_cannot_be_made_is_unwritable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # stops even root
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    kernels, warning = check_kernel_cache()
    assert kernels.state == "unwritable"
    assert "NUMBA_CACHE_DIR" in warning
