name: Set up
description: Installs the project. Given a kubeconfig, it also installs Pulumi and logs in. docs/ci.md says what each input holds.
inputs:
  aws-role:
    description: The role to assume through OIDC. For another cloud, replace that step with its own login action.
    default: ""
  aws-region:
    description: The role's region.
    default: ""
  login-seconds:
    description: How long the login lasts. The job's timeout-minutes must be shorter.
    default: "3600"
  kubeconfig:
    description: The text of a kubeconfig that has the stacks' contexts.
    default: ""
runs:
  using: composite
  steps:
    - uses: actions/setup-node@v6
      with:
        node-version: 24
    - run: npm ci --omit=dev --ignore-scripts
      shell: bash
    - if: inputs.kubeconfig != ''
      uses: pulumi/actions@v7 # with no command, it only installs the CLI
      with:
        pulumi-version: 3.277.0
    - if: inputs.aws-role != ''
      uses: aws-actions/configure-aws-credentials@v6
      with:
        role-to-assume: ${{ inputs.aws-role }}
        aws-region: ${{ inputs.aws-region }}
        role-duration-seconds: ${{ inputs.login-seconds }}
    - env:
        TEXT: ${{ inputs.kubeconfig }}
      run: |
        (umask 077 && printf '%s\n' "$TEXT" > "$RUNNER_TEMP/kubeconfig")
        echo "KUBECONFIG=$RUNNER_TEMP/kubeconfig" >> "$GITHUB_ENV"
      shell: bash
