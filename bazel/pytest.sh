#!/usr/bin/env bash
# Usage: pytest.sh PYTHON TEST_FILE. Bazel starts it in the tree of runfiles, and `-m` puts that
# tree's tf_roiops ahead of any that is installed.
set -euo pipefail
export KERAS_HOME="$TEST_TMPDIR"
exec "$1" -B -m pytest -p no:cacheprovider -m "not (slow or gpu)" --junitxml="$XML_OUTPUT_FILE" "${@:2}"
