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

  test-arm:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 60
    env:
      TF_ROIOPS_CUDA: "0"
      TF_ROIOPS_XLA: "1"
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: make test
      - run: make test ARGS="-m extended tests/examples/test_serve.py"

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
      TF_ROIOPS_CUDA_ARCHS: "80"
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v3
      - run: sudo apt-get update && sudo apt-get install --yes ${{ env.SYSTEM_PACKAGES }}
      - name: Install nvcc
        run: |
          micromamba create --yes --prefix "$RUNNER_TEMP/cuda" --channel conda-forge cuda-nvcc=12.9
          echo "CUDA_HOME=$RUNNER_TEMP/cuda" >> "$GITHUB_ENV"
      - run: make test-slow ARGS="${{ matrix.tests }}"

  wheel:
    if: github.ref_type == 'tag' || github.event_name == 'workflow_dispatch'
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, tensorflow: tensorflow-cpu}
          - {runner: ubuntu-24.04-arm, tensorflow: tensorflow}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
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
          user/bin/pip install "$GITHUB_WORKSPACE"/dist/*.whl
          for version in 2.19 2.20 2.21 2.22; do
            user/bin/pip install "${{ matrix.tensorflow }}==$version.*"
            user/bin/python -m tf_roiops
          done
      - uses: actions/upload-artifact@v6
        with:
          name: wheel-${{ runner.arch }}
          path: dist/*.whl
          if-no-files-found: error

  # One job attaches both wheels, so that a release never has just one.
  release:
    if: github.ref_type == 'tag'
    needs: [test, test-arm, slow, wheel]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: wheel-*
          merge-multiple: true
          path: dist
      - name: Attach the wheels to the release
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --generate-notes
          gh release upload "$GITHUB_REF_NAME" dist/*.whl --clobber
