#!/bin/sh
# Keeps one cluster for each pull request. The cluster hibernates while nobody looks at it.
#   preview.sh up NUMBER REVISION   creates the cluster if needed, deploys the revision, and prints its URL
#   preview.sh down NUMBER          deletes the cluster if it exists
# It needs ebb and kubectl on PATH, and EBB_URL and EBB_TOKEN. IMAGE, IDLE_AFTER and CLUSTER_TTL are optional.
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

# What `ebb explain -o json` says of a pod that waiting is unlikely to help.
stuck='"cause": "(NoNodeHelps|Limited)"|"state": "(ErrImage|ImagePull|InvalidImageName|CreateContainer|CrashLoop)|"obstacles":'
work=$(mktemp -d)
export KUBECONFIG="$work/kubeconfig"
step_pid='' rollout_pid=''
trap 'kill $step_pid $rollout_pid 2>/dev/null || true; rm -rf "$work"' EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# A shell runs no trap until its foreground command has ended, but a signal does interrupt `wait`.
step() {
  "$@" &
  step_pid=$!
  wait "$step_pid" && result=0 || result=$?
  step_pid=''
  return "$result"
}

give_up() {
  echo "$1" >&2
  step ebb explain "$cluster" >&2 || true
  step ebb logs "$cluster" deploy/preview --latest >&2 || true
  exit 1
}

exists || step ebb cluster create "$cluster" --idle-after "${IDLE_AFTER:-15m}" --max-wakes-per-day 50 --max-nodes 2 \
  ${CLUSTER_TTL:+--ttl "$CLUSTER_TTL"} >&2
step ebb cluster up "$cluster" --wait >&2
step ebb kubeconfig "$cluster" >"$KUBECONFIG"

sed -e "s|\${IMAGE}|$image|" -e "s|\${REVISION}|$revision|" "$(dirname "$0")/app.yaml" >"$work/app.yaml"
step kubectl apply -f "$work/app.yaml" >&2
kubectl rollout status deployment/preview --timeout 10m >&2 &
rollout_pid=$!
strikes=0
while step sleep 2 && kill -0 "$rollout_pid" 2>/dev/null; do
  step ebb explain "$cluster" -o json >"$work/explanation.json" || continue
  # A registry may fail once, and a broken revision's pod may still be there, so the problem must last.
  if grep -Eq "$stuck" "$work/explanation.json"; then strikes=$((strikes + 1)); else strikes=0; fi
  [ "$strikes" -lt 15 ] || give_up "The pod of revision $revision can't start."
done
wait "$rollout_pid" && is_ready=yes || is_ready=''
rollout_pid=''
[ -n "$is_ready" ] || give_up "Revision $revision did not become ready."

url='jsonpath={.metadata.annotations.ebbtide\.dev/url}'
step kubectl wait ingress/preview --for "$url" --timeout 1m >&2
echo "$(kubectl get ingress/preview -o "$url")"
