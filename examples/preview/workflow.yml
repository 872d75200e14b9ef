# A GitHub Actions workflow that runs preview.sh. It has not been run on GitHub.
# Copy this folder to preview/ in your repository, and move this file to .github/workflows/.
name: Preview
on:
  pull_request:
    types: [opened, reopened, synchronize, closed]
permissions:
  contents: read
# The runs of one pull request wait for each other, so that a deployment can't overlap with the deletion.
concurrency: preview-${{ github.event.number }}
jobs:
  preview:
    # A pull request from a fork gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    env:
      EBB_URL: ${{ vars.EBB_URL }}
      EBB_TOKEN: ${{ secrets.EBB_TOKEN }}
      # Where you keep the file that `npm pack` made in a checkout of Ebbtide.
      EBB_PACKAGE: ${{ vars.EBB_PACKAGE }}
      IMAGE: busybox
      NUMBER: ${{ github.event.number }}
      REVISION: ${{ github.event.pull_request.head.sha }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - run: npm install -g "$EBB_PACKAGE"
      - if: github.event.action != 'closed'
        run: |
          url=$(preview/preview.sh up "$NUMBER" "$REVISION")
          echo "The preview is at $url" >>"$GITHUB_STEP_SUMMARY"
      - if: github.event.action == 'closed'
        run: preview/preview.sh down "$NUMBER"
