import { existsSync, writeFileSync } from 'node:fs';
import { run } from '@ebbtide/processes';

/** Makes the bridge on which guests reach the host's `address`, and only that: the host forwards nothing from it. */
export async function createBridge(name: string, address: string): Promise<void> {
  await deleteLink(name);
  // Without a fixed MAC address, the bridge would adopt a guest's, and change it as guests come and go.
  const hardware = [
    '02',
    '00',
    ...address.split('.').map((part) => Number(part).toString(16).padStart(2, '0')),
  ].join(':');
  await run('ip', ['link', 'add', name, 'address', hardware, 'type', 'bridge']);
  writeFileSync(`/proc/sys/net/ipv4/conf/${name}/forwarding`, '0');
  writeFileSync(`/proc/sys/net/ipv4/conf/${name}/arp_ignore`, '1');
  const ipv6 = `/proc/sys/net/ipv6/conf/${name}/disable_ipv6`;
  if (existsSync(ipv6)) writeFileSync(ipv6, '1');
  await run('ip', ['-batch', '-'], { input: `address add ${address}/24 dev ${name}\nlink set ${name} up\n` });
}

export function linkExists(name: string): boolean {
  return existsSync(`/proc/sys/net/ipv4/conf/${name}`);
}

export async function deleteLink(name: string): Promise<void> {
  if (!linkExists(name)) return;
  // The kernel also deletes a guest's interface a moment after the guest ends, so it may be gone already.
  await run('ip', ['link', 'delete', name]).catch((error: Error) => {
    if (!/Cannot find device|No such device/.test(error.message)) throw error;
  });
}
