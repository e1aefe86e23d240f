"""Builds the fuzzer and runs it on a corpus that it keeps. Arguments go to libFuzzer."""

import subprocess
import sys

from build_support import settings
from tests.support.standalone import builds


def command(folder, *arguments):
    """Inputs that fail are left in `folder`, and the corpus beneath it."""
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    # A call takes about 50 bytes to describe, so there is nothing to gain from starting shorter.
    options = ["-max_len=200", "-len_control=0", "-timeout=120", f"-artifact_prefix={folder}/"]
    # libFuzzer would count the peak memory of the process that started it, which Linux hands on.
    options += ["-rss_limit_mb=0", "-malloc_limit_mb=2048"]
    return [builds.fuzzer(), folder / "corpus", *options, "-print_funcs=0", *arguments]


if __name__ == "__main__":
    sys.exit(subprocess.call(command(settings.build_folder() / "fuzz", *sys.argv[1:])))
