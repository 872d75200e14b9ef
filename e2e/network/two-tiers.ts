import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect } from '@jest/globals';
import { deployment, type TestCluster } from '../support/cluster';
import type { Installation } from '../support/installation';
import { service } from '../support/node-pods';
import { eventually, patient } from '../support/shell';

/** Each connection gets what the script prints, as an HTTP answer. */
function serving(script: string) {
  return `cat > /tmp/answer <<'END'
while read -r line && [ \${#line} -gt 1 ]; do :; done
printf 'HTTP/1.0 200 OK\\r\\n\\r\\n'
${script}
END
nc -ll -p 8080 -e sh /tmp/answer &`;
}

const container = {
  startupProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1, failureThreshold: 60 },
  lifecycle: { preStop: { sleep: { seconds: 3 } } },
};

/** A front end behind a load balancer, which calls its back end by name. No domain of `topologyKey` holds both. */
export function twoTiers(topologyKey: string) {
  const apart = (app: string) => ({
    affinity: {
      podAntiAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: [
          { topologyKey, labelSelector: { matchLabels: { app } } },
        ],
      },
    },
  });
  const ports = [{ name: 'http', port: 80, targetPort: 8080 }];
  return [
    deployment('back', 1, {
      // The first thing that its node's first pod does.
      script: `nslookup -type=a kubernetes.default.svc.cluster.local > /tmp/first\n${serving('printf back')}`,
      container,
      spec: apart('front'),
    }),
    deployment('front', 1, {
      script: serving('printf front+; wget -qO- http://back'),
      container,
      spec: apart('back'),
    }),
    service('back', 'back', ports),
    service('front', 'front', ports, { type: 'LoadBalancer' }),
  ];
}

export function untilAddress(cluster: TestCluster<Installation>, name: string) {
  return eventually(async () => {
    const [{ ip, hostname, ports }] = (await cluster.get('service', name)).status.loadBalancer.ingress;
    return { host: (ip ?? hostname) as string, port: ports[0].port as number };
  });
}

/** Makes the request on a new connection. */
export function ask(address: { host: string; port: number }, headers = {}, limitMs = patient(15_000)) {
  return new Promise<string>((resolve, reject) =>
    get({ ...address, headers, agent: false, signal: AbortSignal.timeout(limitMs) }, (response) =>
      resolve(text(response)),
    ).on('error', reject),
  );
}

export async function untilBothTiersAnswer(cluster: TestCluster<Installation>) {
  const address = await untilAddress(cluster, 'front');
  await eventually(async () => expect(await ask(address)).toBe('front+back'), 180_000);
  return address;
}

export async function podOf(cluster: TestCluster<Installation>, app: string) {
  return (await cluster.get('pods', '-l', `app=${app}`)).items.find(
    ({ metadata }: any) => !metadata.deletionTimestamp,
  );
}
