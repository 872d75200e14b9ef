import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { sha256OfFile, writeAtomically } from '@ebbtide/files';
import { down, StackFolder, up } from '@ebbtide/local-stack';
import { GatewayClient, timeOfStep, type NodeClaim } from '@ebbtide/sdk';
import { say } from '@ebbtide/toolchain';
import { compare, hardware, printLine, seconds } from '../figures';
import { printSpans, spansFrom, type Spans } from '../spans';
import { baselineRound } from './baseline';
import { StockForGuests } from './stock-for-guests';
import { timePod, type PodTimes } from './timed-pod';

const TARGET = 1.5;
const WARM_ROUNDS = 15;
const COLD_ROUNDS = 3;
const CLUSTER = 'bench';

interface Pair {
  rented: PodTimes;
  claim: NodeClaim;
  byHand: PodTimes;
}

/** From creating a pod in a cluster with no nodes to that pod Ready, against the same guest started by hand. */
export async function firstPod(signal: AbortSignal): Promise<boolean> {
  const stack = new StackFolder(fs.mkdtempSync(join(tmpdir(), 'ebbtide-bench-')));
  const stock = new StockForGuests(stack);
  try {
    const { session } = await up(stack, { bidders: 1, egress: false, signal });
    const gateway = new GatewayClient({ ...session, ca: fs.readFileSync(session.caFile, 'utf8') });
    await gateway.createCluster({ name: CLUSTER, hold: '0' });
    await gateway.until(
      CLUSTER,
      (change) => change.type === 'cluster' && change.cluster.status.phase === 'Ready',
      signal,
    );
    writeAtomically(stack.run('bench.kubeconfig'), await gateway.kubeconfig(CLUSTER));
    const tenant = new KubeClient(loadKubeconfig(stack.run('bench.kubeconfig')));
    const plane = await stock.start(signal);
    const sha256 = await sha256OfFile(stack.run('bundle.tgz'));

    let count = 0;
    // The two sides take turns, so that a change in the machine's load falls on both.
    const measure = async (title: string, rounds: number): Promise<Pair[]> => {
      const pairs: Pair[] = [];
      while (pairs.length < rounds) {
        signal.throwIfAborted();
        const name = `round-${++count}`;
        const rented = await timePod(tenant, name);
        const claim = await released(gateway, count, signal);
        const byHand = await baselineRound(stack, plane, name, claim.spec.shape, sha256);
        say(`${title}: ${seconds(total(rented))}, baseline ${seconds(total(byHand))}`);
        pairs.push({ rented, claim, byHand });
      }
      return pairs;
    };
    await measure('Warm-up, not counted', 1);
    const warm = await measure('Warm', WARM_ROUNDS);
    fs.renameSync(stack.run('guest-cache/sha256', sha256), stack.run('uncached'));
    return report(warm, await measure('Cold', COLD_ROUNDS));
  } finally {
    await stock.stop();
    await down(stack);
    fs.rmSync(stack.path, { recursive: true, force: true });
  }
}

function released(gateway: GatewayClient, sequence: number, signal: AbortSignal): Promise<NodeClaim> {
  return gateway.until(
    CLUSTER,
    (change) =>
      change.type === 'claim' &&
      change.claim.spec.sequence === sequence &&
      change.claim.status.phase === 'Released' &&
      change.claim,
    AbortSignal.any([signal, AbortSignal.timeout(60_000)]),
  );
}

function total({ created, ready }: PodTimes): number {
  return ready - created;
}

function report(warm: Pair[], cold: Pair[]): boolean {
  const totals = (pairs: Pair[], side: 'rented' | 'byHand'): number[] =>
    pairs.map((pair) => total(pair[side]));
  printLine(
    `\nfirst-pod: pod created to pod Ready, with no node at the start. Medians and ranges, on ${hardware()}`,
  );
  const met = compare('warm cache', totals(warm, 'rented'), totals(warm, 'byHand'), TARGET);
  compare('cold cache', totals(cold, 'rented'), totals(cold, 'byHand'));

  const rented = warm.map(({ rented: times, claim: { status } }) => {
    const at = (step: Parameters<typeof timeOfStep>[1]): number => timeOfStep(status, step) ?? NaN;
    return spans(times, {
      'plan, claim, RFP': at('rfp'),
      'bid made and checked': at('bid'),
      'accept written': at('accept'),
      'guest booted and joined': at('joined'),
    });
  });
  const byHand = warm.map((pair) => spans(pair.byHand, {}));
  printSpans('Where the time goes (warm)', rented, byHand);
  printLine("  The baseline's first figure includes its guest's boot.");
  return met;
}

function spans(times: PodTimes, market: Record<string, number>): Spans {
  return spansFrom(times.created, {
    ...market,
    'Node registered': times.registered,
    'node Ready': times.nodeReady,
    'pod bound': times.bound,
    'pod Ready': times.ready,
  });
}
