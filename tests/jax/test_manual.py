"""The page on JAX runs."""

from tests.support import manual


def test_the_code_on_the_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manual.run(manual.ROOT / "docs/jax.md", tmp_path)
    assert (tmp_path / "model.keras").exists()
