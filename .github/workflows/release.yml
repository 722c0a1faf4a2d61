# Builds the wheel of a tag, and tries it beside PyTorch. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    runs-on: ubuntu-latest
    container: debian:12 # Its glibc is the oldest that the wheel then needs.
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/build
      - run: ./run wheel
      - name: Install it, and use it away from the checkout
        shell: bash
        run: |
          apt-get install -y -qq --no-install-recommends python3-dev
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install -q dist/*.whl torch==2.16.0 numpy pytest
          scripts/try_installed.sh "$RUNNER_TEMP/venv"
      - uses: actions/upload-artifact@v7
        with:
          name: wheel
          path: dist
