name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      # .ci/run would install these itself, but only as root.
      - run: sudo apt-get update && sudo apt-get install --yes clang libclang-rt-dev llvm
      - run: bash .ci/run

  wheel:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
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
