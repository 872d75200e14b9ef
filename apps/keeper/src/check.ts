// `helm test`: every replica is ready, each service has one leader, and the gateway serves its public name.
import { lookup } from 'node:dns/promises';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { checkServerIdentity } from 'node:tls';
import { pollUntil, within } from '@ebbtide/concurrency';
import { readIfPresent } from '@ebbtide/files';
import { messageOf, SERVICES } from '@ebbtide/sdk';
import { isListening } from '@ebbtide/sockets';

const [namespace = '', opsPort = '', publicHost = '', publicPort = '', caFile = ''] = process.argv.slice(2);
const LIMIT_MS = 60_000;
const CALL_MS = 5_000;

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

async function gatewayFaults(): Promise<string[]> {
  const call = get(`https://ebbtide.${namespace}.svc:${publicPort}/healthz`, {
    ca: readIfPresent(caFile),
    signal: AbortSignal.timeout(CALL_MS),
    checkServerIdentity: (_, certificate) => checkServerIdentity(publicHost, certificate),
  });
  const { statusCode = 0 } = await new Promise<IncomingMessage>((resolve, reject) => {
    call.on('response', (response) => resolve(response.resume())).on('error', reject);
  });
  return statusCode === 200 ? [] : [`The gateway answers with ${statusCode}.`];
}

let faults: string[] = [];
async function isHealthy(): Promise<boolean> {
  faults = [
    ...(await replicaFaults().catch((error: unknown) => [messageOf(error)])),
    ...(await gatewayFaults().catch((error) => [
      `The gateway does not serve ${publicHost}: ${messageOf(error)}`,
    ])),
  ];
  return faults.length === 0;
}

const passed = await pollUntil(isHealthy, { timeoutMs: LIMIT_MS, intervalMs: 1_000 });
process.stdout.write(
  passed ? 'Every replica is ready, and each service has one leader.\n' : `${faults.join('\n')}\n`,
);
// The NetworkPolicy lets only Ebbtide's own clients reach the archive, so a connection shows that none is enforced.
if (await within(CALL_MS, isListening({ host: `ebbtide-archive.${namespace}.svc`, port: 8_443 })))
  process.stdout.write(
    "Warning: no NetworkPolicy is enforced, so ESO starts only with externalSecrets.allowUnconfined. A tenant's secret store can then call into this cluster's network.\n",
  );
process.exit(passed ? 0 : 1);
