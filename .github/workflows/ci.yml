name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

env:
  SYSTEM_PACKAGES: clang libclang-rt-dev llvm qemu-user g++-aarch64-linux-gnu

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      # .ci/run would install these itself, but only as root.
      - run: sudo apt-get update && sudo apt-get install --yes ${{ env.SYSTEM_PACKAGES }}
      - run: bash .ci/run

  # Weekly, before a release, and on request.
  slow:
    if: github.ref_type == 'tag' || github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        tests:
          - tests/backends
          - tests/export
          - tests/project
          - --ignore=tests/backends --ignore=tests/export --ignore=tests/project
    env:
      TF_ROIOPS_CUDA: "1"
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: sudo apt-get update && sudo apt-get install --yes ${{ env.SYSTEM_PACKAGES }}
      - run: make test-slow ARGS="${{ matrix.tests }}"

  wheel:
    if: github.ref_type == 'tag'
    needs: [test, slow]
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: make wheel
      - name: Check the wheel away from the checkout
        working-directory: ${{ runner.temp }}
        run: |
          python -m venv user
          user/bin/pip install "$GITHUB_WORKSPACE"/dist/*.whl "tensorflow-cpu<2.23"
          user/bin/python -m tf_roiops
      - name: Attach it to the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --generate-notes
          gh release upload "$GITHUB_REF_NAME" dist/*.whl --clobber
