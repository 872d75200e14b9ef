import { existsSync, readFileSync } from 'node:fs';
import { get } from 'node:http';
import { text } from 'node:stream/consumers';
import { pollUntil } from '@ebbtide/concurrency';
import { PROBES, type NodeSetup } from '@ebbtide/node-bundle';
import type { JoinReply } from '@ebbtide/sdk';
import { log } from './log';
import type { OwnNode } from './own-node';
import { supervise, writeFiles } from './system';

/**
 * With systemd-resolved, the real servers are here. `/etc/resolv.conf` names a loopback stub, which no pod can reach.
 */
const BEHIND_STUB = '/run/systemd/resolve/resolv.conf';

/** The file with the guest's own name servers. Undefined if it has none. */
export function guestResolvers(): string | undefined {
  return [BEHIND_STUB, '/etc/resolv.conf'].find(
    (file) => existsSync(file) && /^nameserver\s/m.test(readFileSync(file, 'utf8')),
  );
}

/** Starts the programs beside the kubelet. Resolves when kube-proxy and CoreDNS serve the cluster's Services. */
export async function startServices(
  setup: NodeSetup,
  { node, network }: JoinReply,
  own: OwnNode,
  sctpFilter: string | undefined,
): Promise<void> {
  writeFiles(setup.dnsFiles(guestResolvers(), network));
  supervise(setup.coreDns());
  if (sctpFilter)
    log("This guest's kernel has no iptables match for SCTP, so its pods reach no SCTP Service.");
  // If kube-proxy does not find its Node at once, it retries only a second later.
  await own.registered;
  const env = sctpFilter ? { PATH: `${sctpFilter}:${setup.env.PATH}` } : setup.env;
  supervise({ ...setup.kubeProxy(node), env });
  await Promise.all([
    // kube-proxy reports healthy before it has written any rule, but `lastUpdated` is then in the year 1.
    untilAnswer(`http://${PROBES.kubeProxy}/healthz`, /"lastUpdated": ?"2/),
    untilAnswer(`http://${PROBES.coreDns}/ready`, /^OK/),
  ]);
}

function untilAnswer(url: string, expected: RegExp): Promise<boolean> {
  const read = (): Promise<string> =>
    new Promise<string>((resolve, reject) => {
      get(url, { agent: false, signal: AbortSignal.timeout(5_000) }, (response) =>
        resolve(text(response)),
      ).on('error', reject);
    }).catch(() => '');
  return pollUntil(async () => expected.test(await read()), { timeoutMs: Infinity, intervalMs: 50 });
}
