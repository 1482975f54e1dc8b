name: Find the stacks
description: Installs the project, and lists its stacks with facectl stacks. It needs no credentials.
inputs:
  only:
    description: Names or patterns, as a JSON list or with spaces between them. If it is empty, every stack.
    default: ""
  changed-since:
    description: A commit. Only the stacks that a change since then touches are listed.
    default: ""
outputs:
  all:
    description: Their names, as a JSON list.
    value: ${{ steps.list.outputs.all }}
  stages:
    description: A JSON list of such lists, in the order of their deploys.
    value: ${{ steps.list.outputs.stages }}
  removed:
    description: Those whose file the change removes. They are in `all`, and in no stage.
    value: ${{ steps.list.outputs.removed }}
  backed-up:
    description: Those that have backups.
    value: ${{ steps.list.outputs.backed-up }}
runs:
  using: composite
  steps:
    - uses: actions/setup-node@v6
      with:
        node-version: 24
    - run: npm ci --omit=dev --ignore-scripts
      shell: bash
    - id: list
      env:
        ONLY: ${{ inputs.only }}
        SINCE: ${{ inputs.changed-since }}
      run: |
        read -ra only <<< "$(printf '%s' "$ONLY" | tr '[]",\r\n' ' ')"
        node cli/facectl.ts stacks --json ${SINCE:+"--changed-since=$SINCE"} -- "${only[@]}" |
          jq -r '.removed as $removed | .stacks | "all=\(map(.stack) + $removed)", "removed=\($removed)",
            "stages=\(group_by(.stage) | map(map(.stack)))",
            "backed-up=\(map(select(.hasBackups).stack))"' | tee -a "$GITHUB_OUTPUT"
      shell: bash
