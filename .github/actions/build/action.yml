name: Build Lockstep
description: Builds build/lockstep, with the compiler cache of earlier runs.
runs:
  using: composite
  steps:
    - uses: actions/cache@v6
      with:
        path: ~/.cache/ccache
        # A key is saved once, so jobs that compile different things must not share one.
        key: ccache-${{ github.workflow }}-${{ github.job }}-${{ github.sha }}
        restore-keys: |
          ccache-${{ github.workflow }}-${{ github.job }}-
          ccache-
    - run: ./run build
      shell: bash
