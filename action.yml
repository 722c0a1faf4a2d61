name: Fuzz with Lockstep
description: >
  Runs a Lockstep campaign on a Debian or Ubuntu runner. Writes the job summary, and uploads the
  reports, JUnit and the findings. See docs/nightly.md.
inputs:
  target:
    description: What to test, as for --target.
    default: torch:inductor
  time:
    description: How long to draw programs, such as 10m or 2h.
    default: 10m
  corpus:
    description: The folder of your known bugs. Without one, those that Lockstep ships.
    default: ""
  options:
    description: More arguments of `lockstep fuzz`, one a line, such as --device=sim.
    default: ""
  out:
    description: The output folder, which is also the name of the uploaded artifact.
    default: lockstep-out
  fail-on-findings:
    description: With false, a new finding does not fail the step. Other failures still do.
    default: "true"
outputs:
  status:
    description: The exit status of `lockstep fuzz`.
    value: ${{ steps.fuzz.outputs.status }}
  junit:
    description: The path of the JUnit file.
    value: ${{ inputs.out }}/junit.xml
  findings:
    description: The folder of the findings, if there are any.
    value: ${{ inputs.out }}/findings
runs:
  using: composite
  steps:
    - uses: actions/cache@v6
      with:
        path: ~/.cache/ccache
        # A key is saved once, so campaigns that build different things must not share one.
        key: ccache-${{ github.workflow }}-${{ inputs.out }}-${{ github.run_id }}
        restore-keys: |
          ccache-${{ github.workflow }}-${{ inputs.out }}-
          ccache-
    - id: fuzz
      name: Fuzz
      shell: bash
      env:
        TARGET: ${{ inputs.target }}
        DURATION: ${{ inputs.time }}
        CORPUS: ${{ inputs.corpus }}
        OPTIONS: ${{ inputs.options }}
        OUT: ${{ inputs.out }}
        FAIL_ON_FINDINGS: ${{ inputs.fail-on-findings }}
      run: '"$GITHUB_ACTION_PATH/scripts/action.sh"'
    - uses: actions/upload-artifact@v7
      if: ${{ !cancelled() }}
      with:
        name: ${{ inputs.out }}
        path: ${{ inputs.out }}
