# docs/ci.md says what each job does, and which variables it needs.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

variables:
  GIT_DEPTH: "0"

default:
  # It needs Node 22.18 or later, git, kubectl and Pulumi.
  image: $FACE_CI_IMAGE
  before_script:
    - npm ci --omit=dev --ignore-scripts

# Needs no credentials.
check:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - node cli/facectl.ts check

# Runs the merge request's code with the stacks' secrets.
preview:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $PULUMI_BACKEND_URL && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_PROJECT_ID
  environment: { name: preview, action: verify }
  interruptible: true
  script:
    - node cli/facectl.ts preview --stack "$FACE_STACKS" --changed-since "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --reports reports || status=$?
    - if [ -d reports ] || [ -z "$status" ]; then node cli/facectl.ts summarize reports --comment; fi
    - exit "${status:-0}"
  # The deploy after the merge is held to these reports.
  artifacts: { paths: [reports], when: always, expire_in: 30 days }

.deploy:
  stage: deploy
  environment: deploy
  resource_group: deploy
  timeout: 4h

# A schedule deploys a stack whose window has opened, and one whose deploy was lost.
deploy:
  extends: .deploy
  rules:
    - if: $PULUMI_BACKEND_URL && $FACE_JOB == null && $CI_PIPELINE_SOURCE == "push"
    - if: $PULUMI_BACKEND_URL && $FACE_JOB == null && $CI_PIPELINE_SOURCE == "schedule"
      variables: { UNATTENDED: --unattended }
  script:
    # The newest commit, so that a job which has waited never puts an older one over it.
    - git fetch origin "$CI_DEFAULT_BRANCH" && git checkout --detach FETCH_HEAD && npm ci --omit=dev --ignore-scripts
    - node cli/facectl.ts up --stack "$FACE_STACKS" --pending $UNATTENDED --reviewed --gates --parallel 4

# For the jobs below, run a pipeline by hand or on a schedule, with FACE_JOB and the variables of the job's command.
deploy-by-hand:
  extends: .deploy
  rules:
    - if: $FACE_JOB == "deploy"
  script:
    - node cli/facectl.ts up --stack "$STACKS" --gates --override="$OVERRIDE" --reason="$REASON" --parallel 4

promote:
  stage: deploy
  environment: { name: deploy, action: access }
  rules:
    - if: $FACE_JOB == "promote"
  script:
    - node cli/facectl.ts promote --propose --to="$TO" --override="$OVERRIDE" --reason="$REASON" -- "$FROM"

rehearse:
  stage: deploy
  environment: { name: deploy, action: access }
  timeout: 4h
  rules:
    - if: $FACE_JOB == "rehearse"
  script:
    - node cli/facectl.ts rehearse --stack "$STACK" ${FROM:+"--release-from=$FROM"}

drift:
  stage: deploy
  environment: { name: preview, action: verify }
  rules:
    - if: $FACE_JOB == "drift"
  script:
    - node cli/facectl.ts drift --stack "$FACE_STACKS" --timeout 60
