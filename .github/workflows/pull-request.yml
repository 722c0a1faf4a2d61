# Short and deterministic: a failure here replays on any machine with the same command.
name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  fuzz:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: ./
        with:
          target: cuda
          options: --programs=1000
      - name: Conformance suite
        if: ${{ !cancelled() }}
        run: ./run conform --out conform
      - name: Summary
        if: ${{ !cancelled() }}
        run: cat conform/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: conform
          path: conform

  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    steps:
      # Without git the checkout is an archive, and the lint checks list files with git.
      - run: apt-get update -qq && apt-get install -y -qq git ca-certificates
      - uses: actions/checkout@v7
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: ./.github/actions/build
      - run: .ci/run
