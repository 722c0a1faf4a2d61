# Fuzzes in shards and merges them. Only a new finding fails it. See docs/nightly.md.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      time:
        description: For each shard
        default: 1h

permissions:
  contents: read

concurrency: nightly

defaults:
  run:
    shell: bash

env:
  SHARDS: 4 # The length of `shard` below.
  TIME: ${{ inputs.time || '1h' }}

jobs:
  # Fills the compiler cache, so that the shards do not each build from nothing.
  build:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/build
      - uses: actions/upload-artifact@v4
        with:
          name: binary
          path: build/lockstep

  fuzz:
    needs: build
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 330
    strategy:
      fail-fast: false
      matrix:
        name: [cuda, inductor]
        shard: [0, 1, 2, 3]
        include:
          - { name: cuda, target: cuda }
          - { name: inductor, target: "torch:inductor" }
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/build
      - name: Carry the corpus over from the last night
        uses: actions/cache@v4
        with:
          path: guided-corpus
          key: corpus-${{ matrix.name }}-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: corpus-${{ matrix.name }}-${{ matrix.shard }}-
      - name: Fuzz
        env:
          TARGET: ${{ matrix.target }}
          SHARD: ${{ matrix.shard }}
        # Status 1 is a new finding, which the last job reports.
        run: |
          ./run fuzz --target "$TARGET" --seed "$GITHUB_RUN_NUMBER" --shard "$SHARD/$SHARDS" \
            --time "$TIME" --guided --guided-corpus guided-corpus --out out || [ $? -eq 1 ]
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.name }}-${{ matrix.shard }}
          path: out

  report:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/download-artifact@v4
      - name: Carry the history over from the last night
        uses: actions/cache/restore@v4
        with:
          path: nightly
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-
      - name: Merge
        run: |
          chmod +x binary/lockstep
          binary/lockstep merge shard-* --out nightly
      - name: Summary
        if: ${{ !cancelled() }}
        run: cat nightly/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: nightly
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            nightly
            !nightly/history
