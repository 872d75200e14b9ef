#!/bin/sh
# Keeps one cluster for each pull request. The cluster hibernates while nobody looks at it.
#   preview.sh up NUMBER REVISION   creates the cluster if needed, deploys the revision, and prints its URL
#   preview.sh down NUMBER          deletes the cluster if it exists
# It needs ebb and kubectl on PATH, and EBB_URL and EBB_TOKEN. IMAGE and IDLE_AFTER are optional.
set -eu

fail() {
  echo "$1" >&2
  exit 2
}

case "${1:-} $#" in 'up 3' | 'down 2') ;; *) fail 'Usage: preview.sh up NUMBER REVISION, or preview.sh down NUMBER' ;; esac
case $2 in '' | *[!0-9]*) fail "NUMBER must be the pull request's number." ;; esac
cluster=pr-$2

# The list is read first, so that a failure to read it is not taken for a missing cluster.
clusters=$(ebb cluster list)
exists() { echo "$clusters" | grep -q "^$cluster "; }

if [ "$1" = down ]; then
  if exists; then ebb cluster delete "$cluster" --yes --wait; fi
  exit
fi

revision=$3
image=${IMAGE:-ebbtide.local/busybox:1}
case $revision$image in *[!A-Za-z0-9._:/@-]*) fail 'REVISION and IMAGE may contain only letters, digits and . _ : / @ -' ;; esac

KUBECONFIG=$(mktemp)
export KUBECONFIG
trap 'rm -f "$KUBECONFIG"' EXIT
trap 'exit 130' INT TERM

exists || ebb cluster create "$cluster" --idle-after "${IDLE_AFTER:-15m}" --max-wakes-per-day 50 --max-nodes 2 >&2
ebb cluster up "$cluster" --wait >&2
ebb kubeconfig "$cluster" >"$KUBECONFIG"

sed -e "s|\${IMAGE}|$image|" -e "s|\${REVISION}|$revision|" "$(dirname "$0")/app.yaml" | kubectl apply -f - >&2
kubectl rollout status deployment/preview --timeout 10m >&2
url='jsonpath={.metadata.annotations.ebbtide\.dev/url}'
kubectl wait ingress/preview --for "$url" --timeout 1m >&2
echo "$(kubectl get ingress/preview -o "$url")"
