#!/bin/sh
# Runs a command in a cluster of its own, ends with the command's status, and deletes the cluster whatever happens.
# It needs ebb and kubectl on PATH, and EBB_URL and EBB_TOKEN.
set -eu
[ $# -gt 0 ] || set -- echo 'The tests passed.'

cluster=ci-$(od -An -N4 -tx1 /dev/urandom | tr -d ' ')
KUBECONFIG=$(mktemp)
export KUBECONFIG
trap 'rm -f "$KUBECONFIG"; ebb cluster delete "$cluster" --yes --wait' EXIT
trap 'exit 130' INT TERM

ebb cluster create "$cluster" --max-nodes 1 --wait >&2
ebb kubeconfig "$cluster" >"$KUBECONFIG"

kubectl run job --image "${IMAGE:-ebbtide.local/busybox:1}" --restart Never --command -- "$@" >&2
kubectl wait pod/job --timeout "${TIMEOUT:-10m}" --for 'jsonpath={.status.containerStatuses[0].state.terminated.reason}' >&2
kubectl logs job
status=$(kubectl get pod/job -o 'jsonpath={.status.containerStatuses[0].state.terminated.exitCode}')
exit "$status"
