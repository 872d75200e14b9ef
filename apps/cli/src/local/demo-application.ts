import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pollUntil } from '@ebbtide/concurrency';
import { INSTALL_ROOT, listGuests, LOOPBACK, type StackFolder } from '@ebbtide/local-stack';
import { commandLines } from '@ebbtide/processes';
import { isAsleep, isHibernating, type Cluster, type GatewayClient } from '@ebbtide/sdk';
import { untilGoal } from '../waiting';

const MANIFESTS = 'examples/guestbook.yaml';
const IDLE_AFTER = '2s';
/** How long a step that has been reported may take to show elsewhere. */
const LAG_MS = 20_000;

export interface Demo {
  folder: StackFolder;
  gateway: GatewayClient;
  cluster: Cluster;
  ca: string | undefined;
  signal: AbortSignal;
  kubectl: (...args: string[]) => Promise<string>;
  done: (step: string, detail: string) => void;
}

/** Deploys an application with a volume, lets it hibernate, and wakes it with a request. Throws if a step fails. */
export async function showHibernation(demo: Demo): Promise<void> {
  const { gateway, cluster, signal, kubectl, done } = demo;
  const { name } = cluster.metadata;
  const entry = `written in ${name}`;
  const requireEntry = (book: string): void => {
    if (book !== `${entry}\n`)
      throw new Error(`The application should answer "${entry}", and answered "${book}".`);
  };

  await kubectl('apply', `--filename=${join(INSTALL_ROOT, MANIFESTS)}`);
  await kubectl('rollout', 'status', 'deployment/guestbook');
  done('application deployed', `${MANIFESTS}, with a volume and an Ingress`);

  const url = await untilUrl(demo);
  requireEntry(await ask(demo, url, entry));
  done('line saved over HTTPS', url);
  // The check that these are gone would pass for nothing if they could not be seen now.
  const before = await runningFor(demo);
  if (Object.values(before).includes(0))
    throw new Error(`The application answers, and not all of its parts can be seen: ${describe(before)}.`);

  const written = await gateway.updateCluster(name, { idleAfter: IDLE_AFTER });
  await untilGoal(gateway, written, (now) => isHibernating(now) && isAsleep(now), signal);
  done('cluster hibernating', `it was unused for its --idle-after of ${IDLE_AFTER}`);
  let left = before;
  const isGone = async (): Promise<boolean> =>
    Object.values((left = await runningFor(demo))).every((count) => count === 0);
  if (!(await pollUntil(isGone, { timeoutMs: LAG_MS, intervalMs: 100, signal })))
    throw new Error(`The cluster hibernates, and still has ${describe(left)}.`);
  done('no node and no process', `before: ${describe(before)}`);

  requireEntry(await ask(demo, url));
  const [wake] = (await gateway.getCluster(name)).status.wakes ?? [];
  if (wake?.cause !== 'Ingress')
    throw new Error(
      `The request should have woken the cluster, and its last wake was by ${wake?.cause ?? 'nothing'}.`,
    );
  done('next request answered', `"${entry}", from the volume, on a new node`);
}

async function untilUrl({ gateway, cluster, signal }: Demo): Promise<string> {
  let url: string | undefined;
  const isListed = async (): Promise<boolean> =>
    (url = (await gateway.listUrls(cluster.metadata.name))[0]?.url) !== undefined;
  await pollUntil(isListed, { timeoutMs: LAG_MS, intervalMs: 100, signal });
  if (!url) throw new Error('The Ingress got no address.');
  return url;
}

/** Sends one request, which is a POST if it has a body. Node does not resolve names below `localhost`. */
async function ask({ ca, signal }: Demo, url: string, body?: string): Promise<string> {
  const { host, hostname: servername, port } = new URL(url);
  const options = { method: body ? 'POST' : 'GET', headers: { host }, agent: false, ca, signal };
  const response = await new Promise<IncomingMessage>((resolve, reject) =>
    request({ ...options, host: LOOPBACK, port, servername }, resolve)
      .on('error', reject)
      .end(body),
  );
  const answer = await text(response);
  if (response.statusCode !== 200) throw new Error(`${url} answered ${response.statusCode ?? ''}: ${answer}`);
  return answer;
}

/** Counts what really runs for the cluster on this machine, whatever its status says. */
async function runningFor({ folder, gateway, cluster }: Demo): Promise<Record<string, number>> {
  const { id } = cluster.spec;
  const nodeClaims = await gateway.listNodes(cluster.metadata.name);
  const commands = [...commandLines().values()];
  const naming = (path: string): number =>
    commands.filter((args) => args.some((arg) => arg.includes(path))).length;
  return {
    guests: listGuests(folder).filter(({ role }) =>
      nodeClaims.some(({ metadata }) => role?.includes(metadata.uid)),
    ).length,
    'control plane processes': naming(`/control-planes/${id}/`),
    'volume server processes': naming(`/volumes/${id}-`),
  };
}

function describe(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([what, count]) => `${what} ${count}`)
    .join(', ');
}
