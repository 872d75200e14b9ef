import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  KubeClient,
  loadKubeconfig,
  pathOf,
  ServiceAccounts,
  type KubeAccess,
} from '@ebbtide/controller-kit';
import { ensureAccount, readRecord } from '@ebbtide/local-stack';
import { run } from '@ebbtide/processes';
import { GatewayClient } from '@ebbtide/sdk';
import { Reader } from '../control-plane/reader';
import { Rig } from '../control-plane/rig';
import { compare, hardware, milliseconds, printLine, sum, timeOf, verdictOf } from '../figures';
import type { Flood } from './flood';

const TARGET = 2;
const TIMES_THE_LIMIT = 10;
const ROUNDS = 5;
const MEASURED_MS = 10_000;
/** By then the flood has spent its burst. */
const LEAD_MS = 2_000;
/** The other account stays within its own limit. */
const PAUSE_MS = 11;
const PATH = pathOf(ServiceAccounts, { namespace: 'default', name: 'default' });

export async function neighbours(signal: AbortSignal): Promise<boolean> {
  process.env['EBBTIDE_ADMISSION'] = 'open';
  try {
    return await Rig.with(signal, measure);
  } finally {
    delete process.env['EBBTIDE_ADMISSION'];
  }
}

async function measure(rig: Rig): Promise<boolean> {
  const [noisy, quiet] = [await tenant(rig, 'noisy'), await tenant(rig, 'quiet')];
  const { server, ca, token } = noisy.access;
  const flood: Flood = {
    url: server + PATH,
    ca,
    token,
    perSecond: noisy.limit * TIMES_THE_LIMIT,
    ms: MEASURED_MS + 2 * LEAD_MS,
  };
  const reader = new Reader(quiet.access);
  const hosting = new KubeClient(loadKubeconfig(rig.session.hostKubeconfig));
  const [calm, flooded, statuses]: [number[], number[], Record<string, number>] = [[], [], {}];
  try {
    await slowestPercent(reader);
    const readsBefore = await readsOf(hosting);
    while (flooded.length < ROUNDS) {
      rig.signal.throwIfAborted();
      calm.push(await slowestPercent(reader));
      const flooding = run(process.execPath, [join(import.meta.dirname, 'flood.js'), JSON.stringify(flood)]);
      await sleep(LEAD_MS);
      flooded.push(await slowestPercent(reader));
      for (const [status, count] of Object.entries(JSON.parse(await flooding) as Record<string, number>))
        statuses[status] = (statuses[status] ?? 0) + count;
    }
    const [reads, requests] = [(await readsOf(hosting)) - readsBefore, sum(Object.values(statuses))];

    printLine(
      `\nneighbours:requests: one account asks the API proxy ${flood.perSecond} times a second. Medians and ranges of ${ROUNDS} rounds, on ${hardware()}`,
    );
    printLine(`  The flood's answers, by status: ${JSON.stringify(statuses)}`);
    printLine("  Another account's 99th percentile, against its quiet one:");
    const isShielded = compare('small GET', flooded, calm, TARGET, milliseconds);
    const isLocal = reads < requests / 1_000;
    printLine(
      `  Reads of the hosting API server during those ${requests} requests: ${reads}. None for a credential: ${verdictOf(isLocal)}`,
    );
    const rate = requests / ROUNDS / (flood.ms / 1_000);
    const isFull = !statuses['failed'] && rate >= flood.perSecond * 0.98;
    printLine(`  The flood got ${rate.toFixed(0)} answers a second, and none failed: ${verdictOf(isFull)}`);
    return isShielded && isLocal && isFull;
  } finally {
    reader.close();
    hosting.close();
  }
}

/** An account with a cluster that is awake, and a person's token for it. */
async function tenant({ stack, session }: Rig, name: string): Promise<{ access: KubeAccess; limit: number }> {
  const { did: account, appPassword } = await ensureAccount(stack, readRecord(stack), name);
  const at = { url: session.url, ca: readFileSync(session.caFile, 'utf8') };
  const gateway = new GatewayClient({
    ...at,
    ...(await new GatewayClient(at).signIn({ account, appPassword })),
  });
  await gateway.createCluster({ name, sleepAfter: 'never' });
  await gateway.until(name, (change) => change.type === 'cluster' && change.cluster.status.phase === 'Ready');
  const limit = (await gateway.getAccount()).quotas.requestsPerSecond ?? NaN;
  // The controllers make the ServiceAccount that is read, and a start's other work ends.
  await sleep(8_000);
  return { access: await gateway.credential(name), limit };
}

async function slowestPercent(reader: Reader): Promise<number> {
  const times: number[] = [];
  for (const end = Date.now() + MEASURED_MS; Date.now() < end; await sleep(PAUSE_MS))
    times.push(await timeOf(() => reader.read(PATH)));
  return times.sort((a, b) => a - b)[Math.floor(times.length * 0.99)] ?? NaN;
}

/** Of the kinds that a credential could be looked up in. */
async function readsOf(hosting: KubeClient): Promise<number> {
  const counted =
    /^apiserver_request_total\{.*\bresource="(?:accounts|clusters|secrets)".*\bverb="(?:GET|LIST)".*\} (\S+)$/gm;
  return sum([...(await hosting.text('/metrics')).matchAll(counted)].map(([, count]) => Number(count)));
}
