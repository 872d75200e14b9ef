import * as fs from 'node:fs';
import { connect, createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pollUntil } from '@ebbtide/concurrency';
import { isListening, listen } from '@ebbtide/sockets';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import { afterEach, beforeEach, expect, it } from '@jest/globals';
import { ProcessRunner } from './process-runner';
import { failureOf, type Program } from './runner';
import { librariesOf } from './sandbox';

const { bwrap: bubblewrap } = await ensureStackPrograms();
const mounts = await librariesOf(process.execPath);
const env = { LD_LIBRARY_PATH: [...new Set(Object.keys(mounts).map(dirname))].join(':') };
let folder: string;
let runner: ProcessRunner;
/** At each launch, whether the program before it still listened. */
let overlaps: boolean[];
let lastAddress: { host: string; port: number } | undefined;

/** A Volume's program that runs a script, and answers each connection with what `answer` then is. */
const program = (revision: string, script: string, files = {}): Program => ({
  cluster: {} as never,
  revision,
  args: [
    `const fs = require('fs'), net = require('net'); let answer = () => '${revision}'; ${script};
     net.createServer(async (socket) => socket.on('error', () => {}).end(await answer())).listen({ fd: 3 });`,
  ],
  env: {},
  files,
  volume: { name: 'mine', uid: 'uid' },
});
const ask = () => text(connect((lastAddress = runner.stateOf('v')!.address!)));

beforeEach(() => {
  folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-runner-'));
  for (const disk of ['mine', 'other']) fs.mkdirSync(join(folder, disk));
  [overlaps, lastAddress] = [[], undefined];
  const locate = async () => {
    overlaps.push(lastAddress !== undefined && (await isListening(lastAddress)));
    return { program: process.execPath, mounts, env, args: ['-e'] };
  };
  const causeIn = (line: string) => (line.startsWith('cause') ? line : undefined);
  const kind = { name: 'server', bubblewrap, locate, causeIn, diskOf: (name: string) => join(folder, name) };
  runner = new ProcessRunner(kind, join(folder, 'programs'));
});
afterEach(async () => {
  await runner.stop('v');
  fs.rmSync(folder, { recursive: true });
});

it('starts a program again when it ends, and tells why it ended', async () => {
  const failOnce = `if (!fs.existsSync('/data/ran')) {
    fs.writeFileSync('/data/ran', ''); fs.writeSync(2, 'cause: a test\\nnoise\\n'); process.exit(3);
  }`;
  await runner.run('v', program('1', failOnce));
  const state = runner.stateOf('v')!;
  expect(await pollUntil(() => !!state.lastEnd && state.running, { timeoutMs: 20_000 })).toBe(true);
  expect([await ask(), failureOf('It', state)]).toEqual([
    '1',
    'It ended with status 3, and is being restarted. It logged: cause: a test',
  ]);
});

it('gives a running program its changed files, with no restart', async () => {
  const script = "answer = () => fs.readFileSync('/files/note')";
  for (const note of ['old', 'new']) {
    await runner.run('v', program('1', script, { note }));
    expect(await ask()).toBe(note);
  }
  expect(overlaps).toHaveLength(1);
});

it('starts another revision, and ends a stop, only after the program has exited', async () => {
  for (const revision of ['1', '2']) {
    await runner.run('v', program(revision, "process.on('SIGTERM', () => {})"));
    expect(await ask()).toBe(revision);
  }
  await runner.stop('v');
  expect([...overlaps, await isListening(lastAddress!)]).toEqual([false, false, false]);
  expect([runner.ids(), runner.stateOf('v')]).toEqual([[], undefined]);
});

it("lets a Volume's program write only its own disk, and reach no listener of the host", async () => {
  const neighbour = createServer((socket) => socket.destroy()).unref();
  await listen(neighbour, { host: '127.0.0.1', port: 0 });
  const paths = ['/data/x', '/tmp/x', '/x', '/files/x', '/data/../other/x', join(folder, 'other/x')];
  const script = `answer = async () => JSON.stringify({
    written: ${JSON.stringify(paths)}.filter((path) => { try { fs.writeFileSync(path, ''); return true; } catch {} }),
    dial: await new Promise((resolve) => net
      .connect(${(neighbour.address() as AddressInfo).port}, '127.0.0.1', () => resolve('connected'))
      .on('error', ({ code }) => resolve(code))),
  })`;
  await runner.run('v', program('1', script));
  expect(JSON.parse(await ask())).toEqual({ written: ['/data/x', '/tmp/x'], dial: 'ECONNREFUSED' });
  expect(['mine', 'other'].map((disk) => fs.readdirSync(join(folder, disk)))).toEqual([['x'], []]);
  neighbour.close();
});
