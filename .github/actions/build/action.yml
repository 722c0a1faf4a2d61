name: Build Lockstep
description: Builds build/lockstep in a Debian 12 container, with the compiler cache of earlier runs.
runs:
  using: composite
  steps:
    - uses: actions/cache@v4
      with:
        path: ~/.cache/ccache
        key: ccache-${{ github.job }}-${{ github.sha }}
        restore-keys: |
          ccache-${{ github.job }}-
          ccache-
    - run: ./run build
      shell: bash
