import { builtProgram, listGuests, readRecord, StackNetwork } from '@ebbtide/local-stack';
import { shellQuote } from '@ebbtide/processes';
import { inNetworkOf } from '@ebbtide/testbed';
import type { Rig } from '../control-plane/rig';
import { until } from '../until';
import { withCompanion } from './companion';

export const ROUND_TRIP_MS = 20;

/** The command that runs `delay.ts`. */
export function delay(...args: (string | number)[]): string[] {
  return [process.execPath, builtProgram('bench', 'delay'), ...args.map(String)];
}

/**
 * Does the work with a delay between the stack's only guest and the gateway, or with none for 0. The work can measure
 * that path's round trip. After a delay, the guest is cut off.
 */
export function withGuestPath<T>(
  rig: Rig,
  roundTripMs: number,
  work: (ping: () => Promise<number>) => Promise<T>,
): Promise<T> {
  const [guest, ...others] = listGuests(rig.stack);
  if (!guest || others.length > 0) throw new Error('The stack must have exactly one guest.');
  const network = new StackNetwork(readRecord(rig.stack).block);
  const [host, port] = [network.bridgeAddress, network.port('tunnel')];
  return withCompanion('delay relay', delay('relay', host, port, roundTripMs), async (line) => {
    const [relayPort, echoPort = ''] = line.split(' ');
    if (roundTripMs > 0) {
      const rules = `table ip delay {
  chain output { type nat hook output priority -100; ip daddr ${host} tcp dport ${port} dnat to ${host}:${relayPort ?? ''}; }
}`;
      await inNetworkOf(guest.pid, `echo ${shellQuote(rules)} | nft --file -`);
      await reconnect(guest.pid, `${host}:${port}`, rig.signal);
    }
    const ping = delay('ping', host, echoPort).map(shellQuote).join(' ');
    return work(async () => Number(await inNetworkOf(guest.pid, ping)));
  });
}

/** Cuts the guest's connections to the address, and waits for a new one. A volume's is made at its next request. */
async function reconnect(pid: number, address: string, signal: AbortSignal): Promise<void> {
  const sockets = async (flag = ''): Promise<string[]> =>
    (await inNetworkOf(pid, `ss -Htn ${flag} state established dst ${address}`)).match(
      /\S+:\d+(?= +\S+:\d+)/g,
    ) ?? [];
  const old = await sockets();
  await sockets('--kill');
  if ((await sockets()).some((each) => old.includes(each)))
    throw new Error(
      "The guest's connections can't be cut. That needs a kernel with CONFIG_INET_DIAG_DESTROY.",
    );
  await until('the guest to reconnect', async () => (await sockets()).length > 0, signal, 200);
}
