// `helm test`: every replica is ready, each service has one leader, and the public address leads to the gateway.
import { lookup } from 'node:dns/promises';
import { pollUntil, within } from '@ebbtide/concurrency';
import { KubeClient, loadKubeconfig } from '@ebbtide/controller-kit';
import { readIfPresent } from '@ebbtide/files';
import { publicAddressOf, readService } from '@ebbtide/hosting';
import { messageOf, SERVICES } from '@ebbtide/sdk';
import { isListening } from '@ebbtide/sockets';
import { CALL_MS, checkGateway, checkStun, checkTunnel } from './public-checks';

/** Written by the chart. */
interface Config {
  namespace: string;
  kubeconfig: string;
  caFile: string;
  opsPort: number;
  publicHost: string;
  port: number;
  tunnelPort: number;
  servesStun: boolean;
  /** Without it, STUN is at the tunnel's address. */
  stunService?: string;
}

const LIMIT_MS = 60_000;
const config = JSON.parse(process.argv[2] ?? '') as Config;
const { namespace, opsPort, publicHost, port, stunService } = config;
const api = new KubeClient(loadKubeconfig(config.kubeconfig));
const ca = readIfPresent(config.caFile);
const tunnel = { host: publicHost, port: config.tunnelPort };

async function replicaFaults(): Promise<string[]> {
  const faults: string[] = [];
  const leaders: string[] = [];
  for (const { address } of await lookup(`ebbtide-ops.${namespace}.svc`, { all: true, family: 4 })) {
    const read = (path: string): Promise<Response> =>
      fetch(`http://${address}:${opsPort}${path}`, { signal: AbortSignal.timeout(CALL_MS) });
    const readiness = await read('/readyz');
    if (!readiness.ok) faults.push(`${address} is not ready: ${await readiness.text()}`);
    const metrics = await (await read('/metrics')).text();
    leaders.push(...(/(?<=^ebbtide_leader\{component=")[-a-z]+(?="\} 1$)/m.exec(metrics) ?? []));
  }
  for (const name of SERVICES) {
    const count = leaders.filter((each) => each === name).length;
    if (count !== 1) faults.push(`${name} has ${count} leaders.`);
  }
  return faults;
}

async function checkLoadBalancer(): Promise<void> {
  const service = await readService(api, { namespace, name: 'ebbtide' });
  if (service.spec?.type === 'LoadBalancer') publicAddressOf(service);
}

async function checkOwnStun(): Promise<void> {
  if (!config.servesStun) return;
  await checkStun(
    stunService ? publicAddressOf(await readService(api, { namespace, name: stunService })) : tunnel,
  );
}

let faults: string[] = [];
async function isHealthy(): Promise<boolean> {
  const checks = [
    replicaFaults(),
    checkGateway({ host: `ebbtide.${namespace}.svc`, port }, publicHost, ca),
    checkLoadBalancer(),
    checkGateway({ host: publicHost, port }, publicHost, ca),
    checkTunnel(tunnel),
    checkOwnStun(),
  ];
  faults = (await Promise.allSettled(checks)).flatMap((result) =>
    result.status === 'rejected' ? messageOf(result.reason) : (result.value ?? []),
  );
  return faults.length === 0;
}

const passed = await pollUntil(isHealthy, { timeoutMs: LIMIT_MS, intervalMs: 1_000 });
const successes = [
  'Every replica is ready, and each service has one leader.',
  `The gateway and the tunnel port answer at ${publicHost}.`,
  ...(config.servesStun ? ['STUN answers at its public address.'] : []),
];
process.stdout.write(`${(passed ? successes : faults).join('\n')}\n`);
// The NetworkPolicy lets only Ebbtide's own clients reach the archive, so a connection shows that none is enforced.
if (await within(CALL_MS, isListening({ host: `ebbtide-archive.${namespace}.svc`, port: 8_443 })))
  process.stdout.write(
    "Warning: no NetworkPolicy is enforced, so ESO starts only with externalSecrets.allowUnconfined. A tenant's secret store can then call into this cluster's network.\n",
  );
process.exit(passed ? 0 : 1);
