import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { commandLines } from '@ebbtide/processes';
import { listen } from '@ebbtide/sockets';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import { afterAll, expect, it } from '@jest/globals';
import { librariesOf, runSandbox } from './sandbox';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-sandbox-'));
afterAll(() => rmSync(folder, { recursive: true }));

async function listener(answer: string) {
  const server = createServer((socket) => (calls.push(answer), socket.end(`${answer}\n`)));
  await listen(server.unref(), { host: '127.0.0.1', port: 0 });
  return (server.address() as AddressInfo).port;
}
const calls: string[] = [];

it('reaches its allowed addresses by IP and by name, and no other listener, file or variable of the host', async () => {
  const [first, second, third] = [
    await listener('by address'),
    await listener('by name'),
    await listener('other'),
  ];
  writeFileSync(join(folder, 'note'), 'given\n');
  const script = `
    for to in 127.0.0.1/${first} localhost/${second} 127.0.0.1/${third}; do
      read -r line </dev/tcp/$to && echo "$line"
    done 2>&-`;
  const said: string[] = [];
  const spec = {
    name: 'shell',
    launcher: fileURLToPath(new URL('../../../dist/secrets/launcher.js', import.meta.url)),
    bubblewrap: (await ensureStackPrograms()).bwrap,
    program: '/bin/bash',
    mounts: await librariesOf('/bin/bash'),
    args: [
      '-c',
      `exec >&2; ${script}; echo /files/* /etc/* /[hrtpv]*; echo "$GIVEN-$HOME-$(ulimit -Hd)"; : 2>&- >/files/new || echo read-only`,
    ],
    env: { GIVEN: 'yes' },
    dataLimitBytes: 2 ** 30,
    folder,
    allowedAddresses: [
      { host: '127.0.0.1', port: first },
      { host: 'localhost', port: second },
    ],
  };
  const events = {
    started: () => undefined,
    dialled: () => undefined,
    line: (text: string) => said.push(text),
  };
  expect(await runSandbox(spec, events, new AbortController().signal)).toBe('ended with status 0');
  expect(said).toEqual([
    'by address',
    'by name',
    '/files/hosts /files/note /etc/hosts /[hrtpv]*',
    'yes--1048576',
    'read-only',
  ]);
  expect(calls).toEqual(['by address', 'by name']);
});

it('leaves no process if it is killed while it starts', async () => {
  const spec = {
    ...{ name: 'sleep', launcher: '', program: '/bin/sleep', args: ['20'], env: {}, allowedAddresses: [] },
    bubblewrap: (await ensureStackPrograms()).bwrap,
    mounts: await librariesOf('/bin/sleep'),
    folder,
    data: folder,
  };
  const survivors = () => [...commandLines()].filter(([, args]) => args.includes(folder));
  for (let afterMs = 0; afterMs < 15; afterMs += 0.5) {
    const started = () => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, afterMs);
      throw new Error('The disk is full.');
    };
    const events = { started, dialled: () => undefined, line: () => undefined };
    await expect(runSandbox(spec, events, new AbortController().signal)).rejects.toThrow('The disk is full.');
    expect(survivors()).toEqual([]);
  }
}, 15_000);
