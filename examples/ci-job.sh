#!/bin/sh
# Runs a command in a cluster of its own, prints its output, ends with its status, and deletes the cluster.
# It needs ebb and kubectl on PATH, and EBB_URL and EBB_TOKEN. This creates a token that can do nothing else:
#   ebb token create ci --own-clusters --max-ttl 2h
# IMAGE, IMAGE_FILE, REQUESTS, TIMEOUT and CLUSTER_TTL are optional. README.md describes them.
set -eu
[ $# -gt 0 ] || set -- echo 'The tests passed.'

cluster=ci-$(od -An -N4 -tx1 /dev/urandom | tr -d ' ')
timeout=${TIMEOUT:-10m}
# The TTL deletes the cluster if this script is killed. The parts of a duration add up, so 10m15m is 25 minutes.
ttl=${CLUSTER_TTL:-${timeout}15m}
# What `ebb explain -o json` says of a pod that waiting is unlikely to help.
stuck='"cause": "(NoNodeHelps|Limited)"|"state": "(ErrImage|ImagePull|InvalidImageName|CreateContainer)|"obstacles":'
work=$(mktemp -d)
export KUBECONFIG="$work/kubeconfig"
step_pid='' timer_pid=''

# A shell runs no trap until its foreground command has ended, but a signal does interrupt `wait`.
step() {
  "$@" &
  step_pid=$!
  wait "$step_pid" && result=0 || result=$?
  step_pid=''
  return "$result"
}

clean_up() {
  # A CI system may signal several times, and that must not stop the deletion.
  trap '' HUP INT TERM PIPE
  set +e
  for pid in $step_pid $timer_pid; do kill "$pid" 2>/dev/null; done
  wait 2>/dev/null
  rm -rf "$work"
  ebb cluster delete "$cluster" --yes --wait --timeout 2m >&2
}
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 141' PIPE
trap 'exit 143' TERM

give_up() {
  echo "$1" >&2
  step ebb explain "$cluster" >&2 || true
  step ebb logs "$cluster" job/job || true
  exit 1
}

cat >"$work/cluster.yaml" <<EOF
apiVersion: ebbtide.dev/v1alpha1
kind: Cluster
metadata:
  name: $cluster
spec:
  ttl: $ttl
  scaling:
    maxNodes: 1
EOF
step ebb apply -f "$work/cluster.yaml" --wait >&2
[ -z "${IMAGE_FILE:-}" ] || step ebb image load "$cluster" "$IMAGE_FILE" >&2
step ebb kubeconfig "$cluster" >"$KUBECONFIG"

# The Job runs the command once, and its pod does not hold up the cluster's deletion.
once='{"spec": {"backoffLimit": 0, "template": {"spec": {"terminationGracePeriodSeconds": 1}}}}'
step kubectl create job job --image "${IMAGE:-ebbtide.local/busybox:1}" --dry-run=client -o json -- "$@" >"$work/plain.json"
step kubectl patch --local -f "$work/plain.json" --patch "$once" -o json >"$work/once.json"
step kubectl set resources --local -f "$work/once.json" --requests "${REQUESTS:-cpu=0}" -o json >"$work/job.json"
step kubectl create -f "$work/job.json" >&2

# A Job gets its first condition when it has succeeded or failed.
kubectl wait job/job --for 'jsonpath={.status.conditions[0].type}' --timeout "$timeout" >/dev/null &
timer_pid=$!
strikes=0
while step sleep 2 && kill -0 "$timer_pid" 2>/dev/null; do
  step ebb explain "$cluster" -o json >"$work/explanation.json" || continue
  # A registry or a bidder may fail once, so the problem must last for several checks.
  if grep -Eq "$stuck" "$work/explanation.json"; then strikes=$((strikes + 1)); else strikes=0; fi
  [ "$strikes" -lt 5 ] || give_up "The Job's pod can't start."
done
wait "$timer_pid" && ended=yes || ended=''
timer_pid=''
[ -n "$ended" ] || give_up "The Job did not end within $timeout."

step kubectl get pods -o 'jsonpath={.items[0].status.containerStatuses[0].state.terminated.exitCode}' >"$work/status" || true
status=$(cat "$work/status")
[ -n "$status" ] || give_up "The Job's pod ended without an exit code."
# Only the last MiB is kept, so a longer log is read from the node.
if step ebb logs "$cluster" -o json >"$work/logs.json" && grep -q '"truncated": false' "$work/logs.json"; then
  step ebb logs "$cluster" job/job || true
else
  step kubectl logs job/job >"$work/log" || true
  # A terminal would obey the escape sequences in it.
  if [ -t 1 ]; then cat -v "$work/log"; else cat "$work/log"; fi
  echo "The command ended with exit code $status." >&2
fi
exit "$status"
