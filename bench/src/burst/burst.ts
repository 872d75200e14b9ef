import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Clock } from '@ebbtide/clock';
import { pollUntil } from '@ebbtide/concurrency';
import { Informer, KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { down, readRecord, StackFolder, StackNetwork, up } from '@ebbtide/local-stack';
import {
  Bus,
  GatewayClient,
  isLive,
  lastSequence,
  NodeClaims,
  refOf,
  type ClusterRef,
  type NodeClaim,
} from '@ebbtide/sdk';
import { say } from '@ebbtide/toolchain';
import { compare, hardware, printLine, seconds } from '../figures';
import { writesBetween, writesOf } from './hosting-writes';
import { takeOverBidder } from './paper-bidder';

const TARGET = 12;
const CLUSTERS = 20;
const ROUNDS = 3;
const QUIET_MS = 60_000;

/** From the provision commands to every claim's receipt: 200 claims across 20 clusters, against 20. */
export async function burst(signal: AbortSignal): Promise<boolean> {
  const stack = new StackFolder(fs.mkdtempSync(join(tmpdir(), 'ebbtide-bench-')));
  const closing: (() => unknown)[] = [];
  try {
    const { session } = await up(stack, { bidders: 1, egress: false, signal });
    const record = readRecord(stack);
    const bus = await Bus.connect({
      url: `nats://${new StackNetwork(record.block).address('nats')}`,
      token: record.secrets.nats,
    });
    const api = new KubeClient(loadKubeconfig(session.hostKubeconfig));
    const claims = new Informer(api, NodeClaims, { warn: () => undefined }, new Clock());
    closing.push(
      () => bus.close(),
      () => claims.stop(),
      () => api.close(),
    );
    const bidder = await takeOverBidder(stack);
    closing.push(() => bidder.stop());
    const clusters = await createClusters(new GatewayClient({ ...session, ca: record.ca.cert }), signal);
    const rounds = new Rounds(bus, claims, clusters, signal);

    await rounds.time('Warm-up, not counted', 1);
    const [small, large]: [number[], number[]] = [[], []];
    let before = new Map<string, number>();
    // The two sizes take turns, so that a change in the machine's load falls on both.
    while (large.length < ROUNDS) {
      await rounds.releaseAll();
      small.push(await rounds.time('Baseline', 1));
      await rounds.releaseAll();
      before = await writesOf(api);
      large.push(await rounds.time('Burst', 10));
    }
    await sleep(5_000, undefined, { signal });
    say('Watching a minute in which 200 claims are held, and nothing changes');
    const settled = await writesOf(api);
    await sleep(QUIET_MS, undefined, { signal });
    const idle = writesBetween(settled, await writesOf(api));

    await rounds.releaseAll();

    const list = (writes: [string, number][]): string =>
      writes.map((each) => each.reverse().join(' ')).join(', ') || 'none';
    printLine(
      `\nburst: provision to receipt, across ${CLUSTERS} running clusters. Medians and ranges, on ${hardware()}`,
    );
    const met = compare('200 vs 20', large, small, TARGET);
    printLine(
      `Writes to the hosting API server, leases aside\n  in one burst:       ${list(writesBetween(before, settled))}`,
    );
    printLine(`  in a quiet minute:  ${list(idle)}   target none: ${idle.length === 0 ? 'met' : 'MISSED'}`);
    return met && idle.length === 0;
  } finally {
    for (const close of closing) await close();
    await down(stack);
    fs.rmSync(stack.path, { recursive: true, force: true });
  }
}

async function createClusters(gateway: GatewayClient, signal: AbortSignal): Promise<ClusterRef[]> {
  say(`Creating ${CLUSTERS} clusters`);
  const clusters: ClusterRef[] = [];
  while (clusters.length < CLUSTERS) {
    const name = `burst-${clusters.length + 1}`;
    clusters.push(refOf(await gateway.createCluster({ name, hold: '1h' })));
    await gateway.until(
      name,
      (change) => change.type === 'cluster' && change.cluster.status.phase === 'Ready',
      signal,
    );
  }
  // The last control planes are still starting their controllers.
  await sleep(15_000, undefined, { signal });
  return clusters;
}

class Rounds {
  constructor(
    private readonly bus: Bus,
    private readonly claims: Informer<NodeClaim>,
    private readonly clusters: ClusterRef[],
    private readonly signal: AbortSignal,
  ) {}

  async time(title: string, each: number): Promise<number> {
    const count = each * this.clusters.length;
    const started = performance.now();
    await Promise.all(
      this.clusters.map((cluster) => {
        const after = lastSequence(this.claims.list().filter(({ spec }) => spec.cluster.id === cluster.id));
        const shapes = Array.from({ length: each }, () => 'small');
        return this.bus.send('ebb.v1.node-market.provision', {
          cluster,
          after,
          shapes,
          reason: 'A benchmark.',
        });
      }),
    );
    await this.until(
      `${count} claims have a receipt`,
      (claims) => claims.filter(({ status }) => status.phase === 'Running').length === count,
    );
    const took = performance.now() - started;
    say(`${title}: ${count} claims in ${seconds(took)}`);
    return took;
  }

  async releaseAll(): Promise<void> {
    for (const { metadata } of this.claims.list().filter(isLive))
      await this.bus.send('ebb.v1.node-market.release', {
        claimUid: metadata.uid,
        reason: 'The round is over.',
      });
    await this.until('all claims are released', (claims) =>
      claims.every(({ status }) => status.teardown === 'Done'),
    );
    await sleep(2_000, undefined, { signal: this.signal });
  }

  private async until(what: string, holds: (claims: NodeClaim[]) => boolean): Promise<void> {
    const failed = (): boolean =>
      this.claims.list().some((claim) => !isLive(claim) && claim.status.phase !== 'Released');
    await pollUntil(() => failed() || holds(this.claims.list()), {
      timeoutMs: 300_000,
      intervalMs: 50,
      signal: this.signal,
    });
    if (!failed() && holds(this.claims.list())) return;
    const messages = new Set(
      this.claims.list().map(({ status }) => `${status.phase}: ${status.message ?? ''}`),
    );
    throw new Error(`Waited in vain until ${what}. ${[...messages].slice(0, 5).join(' ')}`);
  }
}
