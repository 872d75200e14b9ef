import { randomBytes } from 'node:crypto';
import { run, shellQuote } from '@ebbtide/processes';
import { NETWORK } from '@ebbtide/sdk';
import { inNetworkOf } from '@ebbtide/testbed';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import type { End } from './two-pods';

const PORT = 51_820;

/**
 * WireGuard set up by hand between the two guests, through the same NATs, as the node would choose it: the
 * kernel's, or else wireguard-go. The work is given the server's address.
 */
export async function withPlainWireGuard<T>(
  client: End,
  server: End,
  work: (address: string) => Promise<T>,
): Promise<T> {
  const programs = await ensureStackPrograms();
  const [wg, wireguardGo] = [shellQuote(programs.wg), shellQuote(programs['wireguard-go'])];
  const side = async (
    end: End,
    number: number,
  ): Promise<End & { link: string; number: number; key: string }> => ({
    ...end,
    // Its control socket is a file of this machine, so the name must be unique here.
    link: `plain${randomBytes(4).toString('hex')}`,
    number,
    key: (await run(programs.wg, ['genkey'])).trim(),
  });
  const sides = [await side(client, 1), await side(server, 2)];
  try {
    for (const { guest, link, number, key } of sides) {
      const other = sides[2 - number];
      const peer = (await run(programs.wg, ['pubkey'], { input: other?.key })).trim();
      await inNetworkOf(
        guest.pid,
        `ip link add ${link} type wireguard 2>/dev/null || ${wireguardGo} ${link} </dev/null >/dev/null 2>&1
echo ${key} | ${wg} set ${link} private-key /dev/stdin listen-port ${PORT}
ip address add 192.168.99.${number}/24 dev ${link}; ip link set ${link} mtu ${NETWORK.mtu} up
${wg} set ${link} peer ${peer} allowed-ips 192.168.99.0/24 endpoint ${other?.router.address ?? ''}:${PORT} persistent-keepalive 5`,
      );
    }
    return await work('192.168.99.2');
  } finally {
    // wireguard-go ends with its link.
    for (const { guest, link } of sides) await inNetworkOf(guest.pid, `ip link delete ${link} || true`);
  }
}
