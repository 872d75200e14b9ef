import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Clock } from '@ebbtide/clock';
import { Informer, Jobs, KubeClient, loadKubeconfig, Pods } from '@ebbtide/controller-kit';
import { writeAtomically } from '@ebbtide/files';
import { down, StackFolder, up } from '@ebbtide/local-stack';
import { GatewayClient } from '@ebbtide/sdk';
import { say } from '@ebbtide/toolchain';
import type { Job } from 'kubernetes-types/batch/v1';
import { compare, hardware, printLine, seconds } from '../figures';

const TARGET = 1.05;
const ROUNDS = 15;
const ROUND_LIMIT_MS = 120_000;
/** About 1.2 MiB, printed just before the end, so that all of it is collected while the node is being released. */
const SCRIPT = 'sleep 3; yes $(printf %0120d 0) | head -n 10000; exit 3';

/** From a Job's end to its node's release, in a cluster that keeps logs and in one that does not. */
export async function logs(signal: AbortSignal): Promise<boolean> {
  const stack = new StackFolder(fs.mkdtempSync(join(tmpdir(), 'ebbtide-bench-')));
  try {
    const { session } = await up(stack, { bidders: 1, egress: false, signal });
    const gateway = new GatewayClient({ ...session, ca: fs.readFileSync(session.caFile, 'utf8') });
    const start = async (name: string, keepLogs: boolean): Promise<KubeClient> => {
      await gateway.createCluster({ name, hold: '0', keepLogs });
      await gateway.until(
        name,
        (change) => change.type === 'cluster' && change.cluster.status.phase === 'Ready',
        signal,
      );
      writeAtomically(stack.run(`${name}.kubeconfig`), await gateway.kubeconfig(name));
      return new KubeClient(loadKubeconfig(stack.run(`${name}.kubeconfig`)));
    };
    const [on, off] = [await start('on', true), await start('off', false)];
    const [kept, unkept]: [number[], number[]] = [[], []];
    // The two sides take turns, so that a change in the machine's load falls on both.
    for (let round = 0; round <= ROUNDS; round++) {
      const measured = await timeRelease(gateway, 'on', on, round + 1, signal);
      const baseline = await timeRelease(gateway, 'off', off, round + 1, signal);
      const [log] = await gateway.listLogs('on', { workload: `job/round-${round + 1}` });
      if (!log?.complete || log.bytes < 2 ** 20) throw new Error("The Job's output was not kept.");
      say(
        `${round === 0 ? 'Warm-up, not counted' : 'Logs kept'}: ${seconds(measured)}, baseline ${seconds(baseline)}`,
      );
      if (round === 0) continue;
      kept.push(measured);
      unkept.push(baseline);
    }
    printLine(
      `\nimages:logs: a Job's end to its node's release, with --hold 0. Medians and ranges, on ${hardware()}`,
    );
    return compare('logs kept', kept, unkept, TARGET);
  } finally {
    await down(stack);
    fs.rmSync(stack.path, { recursive: true, force: true });
  }
}

/** The Job ends when the API server reports that its container has exited. */
async function timeRelease(
  gateway: GatewayClient,
  cluster: string,
  api: KubeClient,
  sequence: number,
  signal: AbortSignal,
): Promise<number> {
  const name = `round-${sequence}`;
  const pods = new Informer(api, Pods, { warn: () => undefined }, new Clock(), {
    labelSelector: `job-name=${name}`,
  });
  let endedAt: number | undefined;
  pods.onChange(
    ({ status }) => status?.containerStatuses?.[0]?.state?.terminated && (endedAt ??= performance.now()),
  );
  try {
    await api.create(Jobs, jobOf(name));
    await gateway.until(
      cluster,
      (change) =>
        change.type === 'claim' &&
        change.claim.spec.sequence === sequence &&
        change.claim.status.phase === 'Released',
      AbortSignal.any([signal, AbortSignal.timeout(ROUND_LIMIT_MS)]),
    );
    if (endedAt === undefined) throw new Error('The node was released before the Job ended.');
    return performance.now() - endedAt;
  } finally {
    pods.stop();
  }
}

function jobOf(name: string): Job {
  const container = { name: 'app', image: 'ebbtide.local/busybox:1', command: ['sh', '-c', SCRIPT] };
  return {
    metadata: { namespace: 'default', name },
    spec: { backoffLimit: 0, template: { spec: { restartPolicy: 'Never', containers: [container] } } },
  };
}
