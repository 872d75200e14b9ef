import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { promisify } from 'node:util';
import { hasCode } from '@ebbtide/files';
import { messageOf } from '@ebbtide/sdk';
import { CATALOG, readSettings, SettingsError } from '@ebbtide/settings';
import { listen } from '@ebbtide/sockets';
import { SYSTEM_FOLDERS, which } from '@ebbtide/toolchain';

const LISTENERS = ['listen', 'tunnelListen', 'lbSharedListen', 'ingressListen', 'ingressTlsListen'] as const;
const NEEDS_CAPABILITY =
  ' A port below 1024 needs the capability CAP_NET_BIND_SERVICE, which examples/ebbtide.service grants.';

/** Throws unless the gateway could listen on each of its public ports, before anything has been started. */
export async function requirePublicPorts(passed: Record<string, string>): Promise<void> {
  const addresses = readSettings(passed, LISTENERS);
  const faults: string[] = [];
  for (const name of LISTENERS) {
    const address = addresses[name];
    if (!address) continue;
    const server = createServer((socket) => socket.destroy());
    try {
      await listen(server, address);
      await promisify(server.close.bind(server))();
    } catch (error) {
      const advice = hasCode((error as Error).cause, 'EACCES') ? NEEDS_CAPABILITY : '';
      faults.push(`${CATALOG[name].variable}: ${messageOf(error)}${advice}`);
    }
  }
  if (faults.length > 0) throw new SettingsError(faults);
}

/**
 * Makes a command drop the ambient capabilities of this process, if it has any. Only the gateway needs one, for ports
 * below 1024, and bubblewrap refuses to run with any.
 */
export function withoutCapabilities(program: string, args: string[]): [program: string, args: string[]] {
  if (!/^CapAmb:\s*0*[1-9a-f]/m.test(readFileSync('/proc/self/status', 'utf8'))) return [program, args];
  const setpriv = which('setpriv', SYSTEM_FOLDERS) ?? 'setpriv';
  return [setpriv, ['--ambient-caps=-all', '--inh-caps=-all', '--', program, ...args]];
}
