name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      minors: ${{ steps.catalogue.outputs.minors }}
      newest: ${{ steps.catalogue.outputs.newest }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 24
          package-manager-cache: false
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - name: Read the Kubernetes minor versions from the catalogue
        id: catalogue
        run: |
          node --input-type=module --eval "
            import { minorsOf } from './libs/toolchain/src/index.js';
            console.log('minors=' + JSON.stringify(minorsOf()));
            console.log('newest=' + minorsOf().at(-1));" >> "$GITHUB_OUTPUT"

  test:
    name: Kubernetes ${{ matrix.minor }}
    needs: plan
    strategy:
      fail-fast: false
      matrix:
        minor: ${{ fromJSON(needs.plan.outputs.minors) }}
    uses: ./.github/workflows/test.yaml
    with:
      kubernetes: ${{ matrix.minor }}
      long: ${{ matrix.minor == needs.plan.outputs.newest }}

  publish:
    needs: test
    runs-on: ubuntu-24.04
    # The node bundle takes iptables, nft and the volumes' programs from this system. They must not need a newer C
    # library than a Debian 12 guest has.
    container: node:24-bookworm
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    env:
      EBB_PROGRAMS: releases
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Install gh and the catalogue's Helm
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          apt-get update -qq
          apt-get install -qq -y --no-install-recommends gh
          node --input-type=module --eval "
            import { appendFileSync } from 'node:fs';
            import { dirname } from 'node:path';
            import { ensureStackPrograms } from './libs/toolchain/src/index.js';
            appendFileSync(process.env.GITHUB_PATH, dirname((await ensureStackPrograms()).helm) + '\n');"
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
      - name: Pack the chart and the packages
        run: |
          npm run pack -- release
          helm package charts/ebbtide --destination release
      - name: Push the images
        run: npm run --silent images -- --registry "$REGISTRY" --push > images.txt
        env:
          REGISTRY_USER: ${{ github.actor }}
          REGISTRY_PASSWORD: ${{ github.token }}
      - name: Push the chart
        run: |
          echo "$TOKEN" | helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          helm push "release/ebbtide-${GITHUB_REF_NAME#v}.tgz" "oci://$REGISTRY/charts"
        env:
          TOKEN: ${{ github.token }}
      - name: Publish the release, with the chart and the packages
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file images.txt release/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
