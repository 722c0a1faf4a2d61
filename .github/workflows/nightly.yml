# Fuzzes in shards and merges them. See docs/nightly.md.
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
      - uses: actions/checkout@v7
      - uses: ./.github/actions/build
      - uses: actions/upload-artifact@v7
        with:
          name: binary
          path: build/lockstep

  fuzz:
    needs: build
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        name: [cuda, inductor, triton]
        shard: [0, 1, 2, 3]
        include:
          - { name: cuda, target: cuda, device: sim }
          - { name: inductor, target: "torch:inductor", device: cpu }
          - { name: triton, target: "torch:inductor", device: sim }
    steps:
      - uses: actions/checkout@v7
      - name: Carry the corpus over from the last night
        uses: actions/cache@v6
        with:
          path: guided-corpus
          key: corpus-${{ matrix.name }}-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-${{ matrix.name }}-${{ matrix.shard }}-
      - uses: ./
        # On the step, not the job: a job that times out is cancelled, and uploads nothing.
        timeout-minutes: 330
        with:
          target: ${{ matrix.target }}
          time: ${{ env.TIME }}
          out: shard-${{ matrix.name }}-${{ matrix.shard }}
          fail-on-findings: false # The last job reports them.
          options: |
            --device=${{ matrix.device }}
            --seed=${{ github.run_number }}
            --shard=${{ matrix.shard }}/${{ env.SHARDS }}
            --guided
            --guided-corpus=guided-corpus
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: sanitizer-reports-${{ matrix.name }}-${{ matrix.shard }}
          path: guided-corpus/cuda_crashes
          if-no-files-found: ignore

  report:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/download-artifact@v8
      - name: Carry the history over from the last night
        uses: actions/cache/restore@v6
        with:
          path: nightly
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: nightly-
      - name: Merge
        # Afterwards the summary is there only if it is this night's.
        run: |
          rm -f nightly/summary.md
          chmod +x binary/lockstep
          binary/lockstep merge shard-* --out nightly
      - name: Summary
        if: ${{ !cancelled() }}
        env:
          FUZZ_RESULT: ${{ needs.fuzz.result }}
        run: |
          {
            [ "$FUZZ_RESULT" = success ] || printf '**Not every shard ended well.**\n\n'
            cat nightly/summary.md || echo "Nothing was merged."
          } >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v6
        if: ${{ !cancelled() && hashFiles('nightly/summary.md') != '' }}
        with:
          path: nightly
          key: nightly-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && hashFiles('nightly/summary.md') != '' }}
        with:
          name: report
          path: |
            nightly
            !nightly/history
      # `merge` cannot miss a target of which no shard is left.
      - name: Fail if a shard was lost
        if: ${{ !cancelled() && needs.fuzz.result != 'success' }}
        run: exit 3
