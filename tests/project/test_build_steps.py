"""The build is incremental and obeys its switches."""

import os
import shutil

import pytest

from build_support import libraries, settings, steps, tensorflow_install
from build_support.settings import BuildError


def compile_step(source, *flags):
    return steps.Step(source, [*settings.compiler(), *flags, "-c", source], "a.o")


@pytest.fixture
def built(project):
    """The step, already run, for a source that reaches inner.h through outer.h."""
    (project / "inner.h").write_text("const int kValue = 1;\n")
    (project / "outer.h").write_text("#include <inner.h>\n")
    (project / "a.cc").write_text('#include "outer.h"\nint Value() { return kValue; }\n')
    step = compile_step("a.cc", "-I.")
    steps.run([step])
    return step


def test_an_unchanged_source_is_not_compiled_again(built):
    before = built.output.stat().st_mtime_ns
    steps.run([built])
    assert built.output.stat().st_mtime_ns == before


def change(file, text, built):
    file.write_text(text)
    # The clock of a file system may tick more slowly than a test.
    os.utime(file, ns=(built.output.stat().st_mtime_ns + 10**9,) * 2)


def test_a_change_in_an_indirect_header_gives_a_new_object(project, built):
    before = built.output.read_bytes()
    change(project / "inner.h", "const int kValue = 2;\n", built)
    steps.run([built])
    assert built.output.read_bytes() != before


def test_other_flags_get_an_object_of_their_own(project, built):
    before = built.output.stat().st_mtime_ns
    optimised = compile_step("a.cc", "-I.", "-O2")
    steps.run([optimised])
    steps.run([built])
    assert optimised.output.read_bytes() != built.output.read_bytes()
    assert built.output.stat().st_mtime_ns == before


def test_another_checkout_with_older_files_does_not_get_these_objects(project, built, monkeypatch):
    other = shutil.copytree(project, project.with_name("other"))
    (other / "inner.h").write_text("const int kValue = 2;\n")
    os.utime(other / "inner.h", (0, 0))
    monkeypatch.setattr(settings, "ROOT", other)
    steps.run([theirs := compile_step("a.cc", "-I.")])
    assert theirs.output.read_bytes() != built.output.read_bytes()


def test_a_compile_error_stops_the_build_and_is_shown(project, built, capfd):
    change(project / "inner.h", "#error broken header\n", built)
    with pytest.raises(BuildError, match="messages are above"):
        steps.run([built])
    assert "broken header" in capfd.readouterr().out


@pytest.mark.parametrize("jobs", ["0", "all"])
def test_a_bad_number_of_jobs_is_refused(monkeypatch, jobs):
    monkeypatch.setenv("TF_ROIOPS_JOBS", jobs)
    with pytest.raises(BuildError, match="TF_ROIOPS_JOBS must be a positive integer"):
        settings.jobs()


def test_xla_is_skipped_without_its_headers_unless_demanded(project, monkeypatch):
    tensorflow = tensorflow_install.TensorFlow("2.19.1", str(project), [])
    assert "2.19.1 lacks the headers" in libraries.reason_to_skip_xla(tensorflow)
    monkeypatch.setenv("TF_ROIOPS_XLA", "1")
    with pytest.raises(BuildError, match="lacks the headers"):
        libraries.reason_to_skip_xla(tensorflow)
