name: Keelhold
description: Check that Kubernetes controllers survive an upgrade, and annotate the lines at fault.
inputs:
  paths:
    description: Files and folders to check, one to a line.
    default: .
  fail-on:
    description: The least finding that fails the step, deny or warn.
    default: deny
  arguments:
    description: More arguments for `keelhold check`, one to a line, such as --pack=rook.
    default: ""
runs:
  using: composite
  steps:
    - shell: bash
      # Inputs go through the environment, so that the shell never reads them as code.
      env:
        KEELHOLD_PATHS: ${{ inputs.paths }}
        KEELHOLD_FAIL_ON: ${{ inputs.fail-on }}
        KEELHOLD_ARGUMENTS: ${{ inputs.arguments }}
        KEELHOLD_ACTION_REPOSITORY: ${{ github.action_repository }}
        KEELHOLD_ACTION_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/integrations/github-action"'
