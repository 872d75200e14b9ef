name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      - uses: helm/kind-action@v1
        with:
          version: v0.30.0
          install_only: true
      - name: Allow user namespaces, in which ESO is confined
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Make room for the watches of many kubelets
        run: sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=524288
      - run: npm test -- --all
        env:
          E2E_HOSTING: kind
