import { join } from 'node:path';
import { isListening } from '@ebbtide/sockets';
import { afterAll, expect } from '@jest/globals';
import { postOf } from './installation';
import { eventually, ROOT, start } from './shell';
import type { Stack } from './stack';

/** A PDS refuses the names that are reserved for examples and tests. This one is kept out of the DNS. */
export const PUBLIC_NAME = 'ebbtide.alt';

/** Runs programs beside the stack until the test file ends. */
export function sidePrograms(stack: Stack, folder: string) {
  const started: ReturnType<typeof start>[] = [];
  afterAll(() => Promise.all(started.map(({ stop }) => stop())));

  async function serve(program: string, port: number, env: object) {
    started.push(start(process.execPath, [join(ROOT, 'dist', program)], { env: { ...env } }));
    await eventually(async () => expect(await isListening({ host: '127.0.0.1', port })).toBe(true));
  }

  /** Starts a PDS that finds every name on this machine and trusts this CA. Returns its one account. */
  async function startPds(port: number, caFile: string | undefined, env: object = {}) {
    await serve('local-stack/pds.js', port, {
      ...stack.environmentOf('pds'),
      PDS_PORT: String(port),
      PDS_DATA_DIRECTORY: folder,
      PDS_BLOBSTORE_DISK_LOCATION: join(folder, 'blobs'),
      NODE_OPTIONS: `--require ${JSON.stringify(join(ROOT, 'e2e/fixtures/all-names-are-loopback.cjs'))}`,
      NODE_EXTRA_CA_CERTS: caFile,
      ...env,
    });
    const account = { handle: 'oakley.test', password: 'a long password', email: 'oakley@ebbtide.test' };
    const url = `http://127.0.0.1:${port}/xrpc/com.atproto.server.createAccount`;
    const { did } = (await (await fetch(url, postOf(account))).json()) as { did: string };
    expect(did).toMatch(/^did:/);
    return { ...account, did };
  }

  return { serve, startPds };
}
