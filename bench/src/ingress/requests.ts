import { LOOPBACK } from '@ebbtide/local-stack';
import { run } from '@ebbtide/processes';
import { say } from '@ebbtide/toolchain';
import type { Rig } from '../control-plane/rig';
import { compare, printLine } from '../figures';
import { perSecond, traffic } from '../network/two-pods';
import { Application } from './application';
import { withNginx } from './nginx';
import { nodeServer } from './servers';

const TARGET = 0.6;
const ROUNDS = 5;

/** The same client asks the same pod through the Ingress, through the TCP load balancer, and through nginx. */
export async function requests(rig: Rig): Promise<boolean> {
  const application = await Application.deploy(rig, 'requests', nodeServer(), 'LoadBalancer');
  const balancer = await application.loadBalancer();
  const rateAt = async (host: string, port: number): Promise<number> =>
    Number(await run('/bin/sh', ['-c', traffic('ask', host, port, application.host)]));
  const rates = { ingress: [] as number[], balancer: [] as number[], nginx: [] as number[] };
  // Pods can be reached only through their node's tunnel, so nginx's upstream is the load balancer.
  await withNginx(rig, balancer, async (nginxPort) => {
    for (let round = 0; round <= ROUNDS; round++) {
      rig.signal.throwIfAborted();
      const measured = {
        ingress: await rateAt(LOOPBACK, application.ports.http),
        balancer: await rateAt(balancer.host, balancer.port),
        nginx: await rateAt(LOOPBACK, nginxPort),
      };
      const shown = Object.entries(measured).map(([side, rate]) => `${side} ${perSecond(rate)}`);
      say(`${round === 0 ? 'Warm-up, not counted' : 'Requests'}: ${shown.join(', ')}`);
      if (round > 0)
        for (const side of ['ingress', 'balancer', 'nginx'] as const) rates[side].push(measured[side]);
    }
  });
  printLine('  Requests a second to one pod, against the TCP load balancer:');
  const met = compare('Ingress', rates.ingress, rates.balancer, { atLeast: TARGET }, perSecond);
  compare('nginx', rates.nginx, rates.balancer, undefined, perSecond);
  return met;
}
