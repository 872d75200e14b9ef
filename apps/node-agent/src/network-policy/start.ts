import { lookup } from 'node:dns/promises';
import { readFileSync } from 'node:fs';
import { GUEST, type NodeSetup } from '@ebbtide/node-bundle';
import { messageOf, placeOf, type JoinReply } from '@ebbtide/sdk';
import type { HostPort } from '@ebbtide/sockets';
import { log } from '../log';
import { guestResolvers } from '../services';
import { MirroredFile } from '../state-files';
import { issuerUrls } from '../workload-token';
import { serveCni } from './cni';
import { ConnectionTable } from './connection-table';
import { PolicyEnforcer } from './enforcer';

const REFRESH_INTERVAL_MS = 60_000;

function guestNameServers(): string[] {
  const file = guestResolvers();
  return (file && readFileSync(file, 'utf8').match(/(?<=^nameserver\s+)\d+(\.\d+){3}\b/gm)) || [];
}

/** Resolves once the rules are in the kernel and pods can be given addresses. */
export async function startEnforcing(
  { bundle }: NodeSetup,
  { node, network, apiServer }: JoinReply,
): Promise<PolicyEnforcer> {
  const place = placeOf({ ...node, network });
  const guest = { ...place, apiAddress: apiServer.address, nameServers: guestNameServers() };
  const stateFile = new MirroredFile(`${GUEST.state}/network-policy.json`);
  const bin = `${bundle}/bin`;
  const enforcer = new PolicyEnforcer({ bin, connections: new ConnectionTable(bin), stateFile, guest });
  const refresh = async (): Promise<void> => enforcer.refresh(await issuerAddresses());
  await refresh();
  await serveCni(enforcer, node.podCidr);
  const report = (error: unknown): void => log(`The firewall was not updated: ${messageOf(error)}`);
  setInterval(() => void refresh().catch(report), REFRESH_INTERVAL_MS);
  return enforcer;
}

/** A name that the guest can't resolve is of no use to its pods either, and is looked up again later. */
async function issuerAddresses(): Promise<HostPort[]> {
  const found = issuerUrls().map(async ({ hostname, port, protocol }) =>
    (await lookup(hostname, { family: 4, all: true }).catch(() => [])).flatMap(({ address, family }) =>
      family === 4 ? { host: address, port: Number(port) || (protocol === 'https:' ? 443 : 80) } : [],
    ),
  );
  return (await Promise.all(found)).flat();
}
