name: Build Lockstep
description: Builds build/lockstep in a Debian 12 container, with the compiler cache of earlier runs.
inputs:
  variant:
    description: Tells apart the jobs of a matrix that compile different things.
    default: all
runs:
  using: composite
  steps:
    - uses: actions/cache@v6
      with:
        path: ~/.cache/ccache
        # A key is saved once, so jobs that compile different things must not share one.
        key: ccache-${{ github.workflow }}-${{ github.job }}-${{ inputs.variant }}-${{ github.sha }}
        restore-keys: |
          ccache-${{ github.workflow }}-${{ github.job }}-${{ inputs.variant }}-
          ccache-${{ github.workflow }}-
          ccache-
    - run: ./run build
      shell: bash
