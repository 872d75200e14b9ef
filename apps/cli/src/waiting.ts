import { setTimeout as sleep } from 'node:timers/promises';
import { parseDuration, type Cluster, type ClusterChange, type GatewayClient } from '@ebbtide/sdk';
import { codeOf } from './failure';
import { GOALS, type Goal, type GoalName } from './goals';
import { withProgress, progress } from './output';

const FIRST_REMINDER_MS = 15_000;

export interface WaitOptions {
  wait?: boolean;
  timeout: string;
}

export async function waitIfAsked<T>(
  { wait, timeout }: WaitOptions,
  what: string,
  until: (signal: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  if (!wait) return undefined;
  progress(`Waiting for ${what}.`);
  const signal = AbortSignal.timeout(Math.min(2 ** 31 - 1, Math.ceil(parseDuration(timeout) ?? 0)));
  return withProgress(`Still waiting for ${what}`, until(signal), FIRST_REMINDER_MS).catch(
    (error: unknown) => {
      throw signal.aborted
        ? new Error(`Waited ${timeout} for ${what}. The operation continues in the background.`)
        : error;
    },
  );
}

/** Waits by polling, for state that can't be watched. */
export async function pollFor(
  options: WaitOptions,
  what: string,
  isDone: () => Promise<boolean>,
): Promise<void> {
  await waitIfAsked(options, what, async (signal) => {
    while (!(await isDone())) await sleep(500, undefined, { signal });
  });
}

/** Returns the cluster as it was written or, with `--wait`, as it is once it has met the goal. */
export async function waitForGoal(
  gateway: GatewayClient,
  written: Cluster,
  goal: GoalName,
  options: WaitOptions,
): Promise<Cluster> {
  const what = `cluster ${written.metadata.name} to be ${goal}`;
  const reached = await waitIfAsked(options, what, (signal) =>
    untilGoal(gateway, written, GOALS[goal], signal),
  );
  return reached ?? written;
}

/** Watches a cluster from the given write onwards, and prints its status messages, until it meets the goal. */
export function untilGoal(
  gateway: GatewayClient,
  written: Cluster,
  goal: Goal,
  signal: AbortSignal,
): Promise<Cluster> {
  const { name, uid, resourceVersion } = written.metadata;
  let lastMessage: string | undefined;
  const pick = (change: ClusterChange): Cluster | false => {
    if (change.type !== 'cluster') return false;
    const { metadata, status } = change.cluster;
    // Another gateway replica's cache may be older than our write.
    if (Number(metadata.resourceVersion) < Number(resourceVersion)) return false;
    if (metadata.uid !== uid) throw new Error(`Cluster ${name} was deleted.`);
    if (goal(change.cluster, written)) return change.cluster;
    if (status.message && status.message !== lastMessage) progress(`${status.phase}: ${status.message}`);
    lastMessage = status.message;
    return false;
  };
  return gateway.until(name, pick, signal);
}

export async function untilDeleted(
  gateway: GatewayClient,
  { metadata }: Cluster,
  signal: AbortSignal,
): Promise<void> {
  try {
    for await (const change of gateway.watchCluster(metadata.name, signal)) {
      if (change.type === 'cluster' && change.cluster.metadata.uid !== metadata.uid) return;
    }
  } catch (error) {
    if (codeOf(error) !== 'not-found') throw error;
  }
}
