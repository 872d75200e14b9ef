import { rmSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { routerOf } from '@ebbtide/network-policy';
import { CNI_PLUGIN } from '@ebbtide/node-bundle';
import { messageOf } from '@ebbtide/sdk';
import { listen } from '@ebbtide/sockets';
import type { PolicyEnforcer } from './enforcer';

interface PluginConfig {
  cniVersion: string;
  prevResult?: { interfaces: { name: string; sandbox?: string }[] };
}

/** The CNI specification's "try again later". */
const TRY_AGAIN = 11;

/**
 * Answers the CNI plugin's ADD, which comes twice for a sandbox: from `ptp` for an address, and after `ptp`
 * with the interface that it made. No container starts before both are answered.
 */
export async function serveCni(enforcer: PolicyEnforcer, podCidr: string): Promise<void> {
  const add = async (request: IncomingMessage): Promise<object> => {
    const podUid = /\bK8S_POD_UID=([\w-]+)/.exec(String(request.headers['cni-args']))?.[1];
    if (!podUid) throw new Error('The container runtime did not name the pod.');
    const { cniVersion, prevResult } = (await json(request)) as PluginConfig;
    if (!prevResult) {
      const address = `${await enforcer.addressOf(podUid)}/24`;
      return { cniVersion, ips: [{ address, gateway: routerOf(podCidr) }], routes: [{ dst: '0.0.0.0/0' }] };
    }
    const link = prevResult.interfaces.find(({ sandbox }) => !sandbox)?.name;
    if (!link) throw new Error('The pod has no interface on the node.');
    await enforcer.attach(podUid, link);
    return prevResult;
  };
  const server = createServer((request, response) => {
    add(request).then(
      (result) => response.end(JSON.stringify(result)),
      (error: unknown) =>
        response.writeHead(503).end(JSON.stringify({ code: TRY_AGAIN, msg: messageOf(error) })),
    );
  });
  rmSync(CNI_PLUGIN.socket, { force: true });
  await listen(server, { path: CNI_PLUGIN.socket });
}
