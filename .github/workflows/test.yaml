name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
    inputs:
      kubernetes:
        description: The Kubernetes minor version to test. The default is the newest in the catalogue.
        type: string
        default: ''
      long:
        description: Whether the long tests and the upgrade test run too.
        type: boolean
        default: true

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.tests }} tests
    strategy:
      fail-fast: false
      matrix:
        # A push or a pull request has no inputs, and runs all.
        tests: ${{ fromJSON(toJSON(inputs.long) == 'false' && '["ordinary"]' || '["ordinary", "long", "upgrade"]') }}
    runs-on: ${{ vars.TEST_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: 180
    defaults:
      run:
        shell: bash
    env:
      # The programs that a release carries, and not those of the runner's image.
      # The release that is upgraded from takes its programs from conda-forge, and offers at most 1.34.
      EBB_PROGRAMS: ${{ matrix.tests == 'upgrade' && 'auto' || 'releases' }}
      EBB_KUBERNETES: ${{ matrix.tests == 'upgrade' && '1.34' || inputs.kubernetes }}
      E2E_HOSTING: kind
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
          # Tests take the latest release from the history.
          fetch-depth: 0
      - if: matrix.tests == 'upgrade'
        uses: mamba-org/setup-micromamba@v2
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          cache: npm
      - uses: helm/kind-action@v1
        with:
          version: v0.30.0
          install_only: true
      - name: Make room for the node bundles and for each kind node's copy of the images
        if: runner.environment == 'github-hosted'
        run: sudo rm -rf /usr/local/lib/android /usr/local/.ghcup /usr/share/dotnet /usr/share/swift
      - name: Allow user namespaces, in which ESO is confined
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Make room for the watches of many kubelets
        run: sudo sysctl fs.inotify.max_user_instances=1024 fs.inotify.max_user_watches=524288
      - name: Get the External Secrets Operator, whose program is released only as an image
        run: |
          read -r image url checksum < <(node --input-type=module --eval "
            import { imageOf, releaseOf } from './libs/toolchain/src/index.js';
            const { url, checksum } = releaseOf('external-secrets');
            console.log(imageOf('external-secrets'), url, checksum);")
          cd "$RUNNER_TEMP"
          curl --fail --silent --show-error --location --retry 3 --output eso-crds.yaml "$url"
          echo "${checksum#*:}  eso-crds.yaml" | "${checksum%%:*}sum" --check
          container=$(docker create "$image")
          docker cp "$container:/bin/external-secrets" external-secrets
          docker rm "$container"
          echo "EBBTIDE_EXTERNAL_SECRETS=$PWD/external-secrets" >> "$GITHUB_ENV"
          echo "EBBTIDE_ESO_BUNDLE=$PWD/eso-crds.yaml" >> "$GITHUB_ENV"
      - if: matrix.tests == 'ordinary'
        run: npm test
      - if: matrix.tests == 'long'
        run: npm test -- --long
      - if: matrix.tests == 'upgrade'
        run: npm run test:upgrade
