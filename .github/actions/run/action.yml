name: Run .ci/run
description: Runs stages of .ci/run, and uploads the logs and timelines of what fails.

inputs:
  stages:
    description: Their names, with spaces between. Empty means all that a change must pass.
    default: ""

runs:
  using: composite
  steps:
    - uses: actions/setup-java@v4
      with:
        distribution: temurin
        java-version: "17"
    - name: Install the version of Rust that Cargo.toml names
      shell: bash
      run: |
        version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
        rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
        rustup default "$version"
    - name: Run the stages
      shell: bash
      env:
        STAGES: ${{ inputs.stages }}
      run: xargs .ci/run <<<"$STAGES"
    - if: failure() || cancelled()
      uses: actions/upload-artifact@v4
      with:
        name: failures ${{ inputs.stages }}
        path: target/failures
        if-no-files-found: ignore
