name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  publish:
    needs: test
    # Guests run the node bundle's programs, which must not need a newer C library than Debian 12 has.
    runs-on: ubuntu-22.04
    timeout-minutes: 45
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
      - uses: azure/setup-helm@v4
      - name: Check that the tag is the version
        run: |
          test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
      - name: Push the images
        run: npm run --silent images -- --registry "$REGISTRY" --push > images.txt
        env:
          REGISTRY_USER: ${{ github.actor }}
          REGISTRY_PASSWORD: ${{ github.token }}
      - name: Push the chart
        run: |
          helm package charts/ebbtide --destination release
          echo "$TOKEN" | helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          helm push release/ebbtide-*.tgz "oci://$REGISTRY/charts"
        env:
          TOKEN: ${{ github.token }}
      - name: Pack the packages
        run: npm run pack -- release
      - name: Publish the release, with the chart and the packages
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file images.txt release/*
        env:
          GH_TOKEN: ${{ github.token }}
