# Copy this file to .github/workflows/planner.yml, and change the lines marked CHANGE.
name: planner

on:
  pull_request:
    types: [opened, synchronize, reopened, closed]
  pull_request_review:
    types: [submitted, dismissed]
  push:
    branches: [main] # CHANGE: the repository's default branch

permissions:
  contents: read

jobs:
  # A branch of this repository: check it and build it, or clean up after it.
  pull-request:
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && github.event.pull_request.user.login != 'dependabot[bot]'
      && !github.event.pull_request.merged_at
    runs-on: ubuntu-latest
    concurrency: planner-${{ github.event.pull_request.number }}
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
          # Cleaning up needs none of the pull request's code, which may not even load.
          ref: ${{ github.event.action == 'closed' && github.event.repository.default_branch || '' }}
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt # CHANGE: your engine's driver, and what your models import
      - uses: OWNER/sqlmesh-planner@v0.1.0 # CHANGE: the repository and version of this action
        env:
          # CHANGE: what your config reads. Use a role that cannot write to production's views.
          WAREHOUSE_PASSWORD: ${{ secrets.CI_WAREHOUSE_PASSWORD }}

  # Loading a project runs its Python, so a fork gets no secrets and a token that can only read.
  fork:
    if: >-
      github.event_name == 'pull_request'
      && github.event.action != 'closed'
      && (github.event.pull_request.head.repo.full_name != github.repository
      || github.event.pull_request.user.login == 'dependabot[bot]')
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt # CHANGE: as above
      - uses: OWNER/sqlmesh-planner@v0.1.0 # CHANGE: as above
        with:
          token: ""

  # What was merged goes to production.
  promote:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: planner-production
    # In the repository's settings, allow this environment to the default branch alone.
    environment: production
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt # CHANGE: as above
      - uses: OWNER/sqlmesh-planner@v0.1.0 # CHANGE: as above
        env:
          WAREHOUSE_PASSWORD: ${{ secrets.PRODUCTION_WAREHOUSE_PASSWORD }} # CHANGE: a secret of that environment
