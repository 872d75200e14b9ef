import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { writeAtomically } from '@ebbtide/files';
import { listGuests, type StackFolder, type StackSession } from '@ebbtide/local-stack';
import { run } from '@ebbtide/processes';
import { isLive, timeOfStep, type GatewayClient, type NodeClaim, type Step } from '@ebbtide/sdk';
import { readCa } from '../gateway';
import { ready } from '../goals';
import { plain } from '../text';
import { untilDeleted, untilGoal } from '../waiting';
import { showHibernation } from './demo-application';

const IMAGE = 'ebbtide.local/busybox:1';
/** The time limit by driver. QEMU is slow where it has to emulate the CPU. */
const LIMITS_MS = { sandbox: 240_000, qemu: 1_200_000 };

export interface RunningStack {
  folder: StackFolder;
  session: StackSession;
  gateway: GatewayClient;
}

export interface DoneStep {
  step: string;
  seconds: number;
  detail: string;
}

/**
 * Creates a cluster, runs one pod with kubectl, and checks that a node is rented and released. It then does the same
 * for a web application that hibernates. Throws if a step fails.
 */
export async function runDemoSteps(
  { folder, session, gateway }: RunningStack,
  interrupted: AbortSignal,
  out: NodeJS.WritableStream,
): Promise<DoneStep[]> {
  const name = `demo-${randomBytes(3).toString('hex')}`;
  const kubeconfig = folder.run(`${name}.kubeconfig`);
  const limitMs = LIMITS_MS[session.driver ?? 'sandbox'];
  const signal = AbortSignal.any([interrupted, AbortSignal.timeout(limitMs)]);
  const kubectl = (...args: string[]): Promise<string> =>
    run(
      join(session.binFolder, 'kubectl'),
      [`--kubeconfig=${kubeconfig}`, `--cache-dir=${folder.run('kubectl-cache')}`, ...args],
      { signal },
    );
  const requireNoNode = async (): Promise<void> => {
    const nodes = await kubectl('get', 'nodes', '--output=name');
    if (nodes !== '') throw new Error(`The cluster should have no node, and has ${nodes}`);
  };
  const steps: DoneStep[] = [];
  const done = stopwatch(steps, out);

  // A request counts as use for a quarter of `sleepAfter`, so the default would delay the hibernation.
  const cluster = await gateway.createCluster({ name, hold: '0', sleepAfter: '8s' });
  try {
    await untilGoal(gateway, cluster, ready, signal);
    writeAtomically(kubeconfig, await gateway.kubeconfig(name));
    await requireNoNode();
    done('cluster Ready with no node', name);

    const greeting = `hello from ${name}`;
    const script = `trap 'exit 0' TERM; echo ${greeting}; sleep 3600 & wait`;
    await kubectl('run', 'hello', `--image=${IMAGE}`, '--restart=Never', '--', 'sh', '-c', script);
    done('pod created', 'default/hello');

    const until = (holds: (nodeClaim: NodeClaim) => boolean): Promise<NodeClaim> =>
      gateway.until(name, (change) => change.type === 'claim' && meeting(holds, change.claim), signal);
    const reached = (step: Step['step']): Promise<NodeClaim> =>
      until(({ status }) => timeOfStep(status, step) !== undefined);
    const { metadata, spec } = await reached('rfp');
    done('RFP', `for a ${spec.shape.name} guest: ${spec.shape.cpu} CPUs, ${spec.shape.memory}`);
    done('bid', `from ${(await reached('accept')).status.bidder ?? 'a bidder'}`);
    await reached('ready');
    const hasGuest = (): boolean => listGuests(folder).some(({ role }) => role?.includes(metadata.uid));
    if (!hasGuest()) throw new Error('The node is Ready, and no bidder runs a guest for it.');
    done('node Ready', metadata.name);

    await kubectl('wait', 'pod/hello', '--for=condition=Ready', `--timeout=${limitMs}ms`);
    done('pod Running', `on ${await kubectl('get', 'pod/hello', '--output=jsonpath={.spec.nodeName}')}`);
    // A container that has started may not have printed yet.
    const logged = await pollUntil(async () => (await kubectl('logs', 'hello')).trim() === greeting, {
      timeoutMs: 10_000,
      signal,
    });
    if (!logged) throw new Error(`The pod's log should say "${greeting}".`);
    done('log line read back', `"${greeting}"`);

    await kubectl('delete', 'pod/hello');
    done('pod deleted', '');
    await until(({ status }) => status.phase === 'Released');
    if (hasGuest()) throw new Error('The NodeClaim is Released, and its guest still runs.');
    done('guest gone', 'the NodeClaim is Released');
    await requireNoNode();
    done('no node', '');

    await showHibernation({ folder, gateway, cluster, ca: readCa(session.caFile), signal, kubectl, done });
  } finally {
    rmSync(kubeconfig, { force: true });
    await gateway.deleteCluster(name);
  }
  await untilDeleted(gateway, cluster, signal);
  return steps;
}

/** Returns the NodeClaim if it meets the condition. Throws if it has ended without doing so. */
function meeting(holds: (nodeClaim: NodeClaim) => boolean, nodeClaim: NodeClaim): NodeClaim | undefined {
  const { metadata, status } = nodeClaim;
  if (holds(nodeClaim)) return nodeClaim;
  if (isLive(nodeClaim)) return undefined;
  throw new Error(`NodeClaim ${metadata.name} ended ${status.phase}. ${status.message ?? ''}`);
}

/** Prints each step with the time that it took. */
function stopwatch(steps: DoneStep[], out: NodeJS.WritableStream): (step: string, detail: string) => void {
  let last = performance.now();
  return (step, detail) => {
    const now = performance.now();
    steps.push({ step, seconds: Math.round(now - last) / 1_000, detail });
    out.write(
      `${`✓ ${step.padEnd(28)}${((now - last) / 1_000).toFixed(2).padStart(6)}s   ${plain(detail)}`.trimEnd()}\n`,
    );
    last = now;
  };
}
