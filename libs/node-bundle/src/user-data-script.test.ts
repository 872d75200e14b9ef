import { spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { run } from '@ebbtide/processes';
import { parseCloudConfig } from '@ebbtide/sandbox';
import { listen } from '@ebbtide/sockets';
import { afterAll, describe, expect, it } from '@jest/globals';
import { GUEST } from './layout';
import { renderUserData } from './user-data';

const work = fs.mkdtempSync(join(tmpdir(), 'boot-script-'));
afterAll(() => fs.rmSync(work, { recursive: true }));

/** A bundle whose agent prints its name, and then ends the script. If that has timed out, its parent is process 1. */
async function bundleOf(name: string) {
  const root = join(work, name);
  fs.mkdirSync(join(root, 'bin'), { recursive: true });
  fs.writeFileSync(
    join(root, 'bin/node'),
    '#!/bin/sh\ncat "$1"; [ $PPID != "$SCRIPT_PID" ] || kill $PPID\n',
    { mode: 0o755 },
  );
  fs.writeFileSync(join(root, 'agent.mjs'), `ran ${name}\n`);
  fs.writeFileSync(join(root, 'kubelet'), randomBytes(200_000));
  await run('tar', ['--sort=name', '-czf', `${root}.tgz`, '-C', root, '.']);
  return fs.readFileSync(`${root}.tgz`);
}

const [GENUINE, OTHER] = [await bundleOf('genuine'), await bundleOf('other')];
const HASH = createHash('sha256').update(GENUINE).digest('hex');
const HALF = GENUINE.subarray(0, GENUINE.length / 2);

type Answer = (response: ServerResponse) => unknown;

/** A guest in a folder, and a gateway that gives these answers before it behaves. */
function guestWith(...answers: Answer[]) {
  const root = fs.mkdtempSync(join(work, 'guest-'));
  const guest = {
    root,
    bundle: join(root, GUEST.fetchedBundles, HASH),
    fetches: 0,
    /** Runs the user data's script until an agent has run, and returns what that said. */
    async boot() {
      const server = createServer((_, response) =>
        (answers[guest.fetches++] ?? (() => response.end(GENUINE)))(response),
      );
      await listen(server, { host: '127.0.0.1', port: 0 });
      const gateway = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
      const { write_files } = parseCloudConfig(
        renderUserData({ gateway, claimUid: 'uid', audience: 'us' }, HASH),
      );
      const script = write_files
        .find(({ path }) => path.endsWith('.sh'))!
        .content.replaceAll(GUEST.fetchedBundles, root + GUEST.fetchedBundles)
        .replaceAll(GUEST.providerCache, root + GUEST.providerCache);
      const child = spawn('sh', ['-c', `export SCRIPT_PID=$$\n${script}`], {
        env: { PATH: process.env['PATH'] },
        stdio: ['ignore', 'pipe', 'ignore'],
        timeout: 25_000,
      });
      const [printed] = await Promise.all([text(child.stdout), once(child, 'close')]);
      server.close();
      return printed.match(/^ran .*/gm);
    },
  };
  return guest;
}

describe("the user data's script", () => {
  it.concurrent.each<[string, Answer]>([
    ['an error', (response) => response.writeHead(503).end()],
    ['nothing', (response) => response.end()],
    ['half of the bundle', (response) => response.end(HALF)],
    [
      'half of the bundle and hangs up',
      (response) =>
        response.writeHead(200, { 'content-length': GENUINE.length }).write(HALF, () => response.destroy()),
    ],
    [
      'one wrong bit',
      (response) => response.end(GENUINE.map((byte, index) => (index === 4 ? byte ^ 1 : byte))),
    ],
    ['another bundle', (response) => response.end(OTHER)],
  ])('fetches again when the gateway sends %s', async (_, answer) => {
    const guest = guestWith(answer);
    expect([await guest.boot(), guest.fetches]).toEqual([['ran genuine'], 2]);
  });

  it('fetches nothing at the next boot', async () => {
    const guest = guestWith();
    await guest.boot();
    expect([await guest.boot(), guest.fetches]).toEqual([['ran genuine'], 1]);
  });

  const zero = (file: string) => {
    const { size, atime, mtime } = fs.statSync(file);
    fs.writeFileSync(file, Buffer.alloc(size));
    fs.utimesSync(file, atime, mtime);
  };
  it.each<[string, (bundle: string) => void]>([
    ['a file cut short', (bundle) => fs.truncateSync(`${bundle}/kubelet`, 4_096)],
    ['a file of zeros', (bundle) => zero(`${bundle}/kubelet`)],
    ['a file missing', (bundle) => fs.rmSync(`${bundle}/kubelet`)],
    ['a program that may not run', (bundle) => fs.chmodSync(`${bundle}/bin/node`, 0o600)],
    ['an empty seal', (bundle) => fs.truncateSync(`${bundle}.seal`)],
    ['no seal', (bundle) => fs.rmSync(`${bundle}.seal`)],
    ['only a seal', (bundle) => fs.rmSync(bundle, { recursive: true })],
    [
      'an unpacking half done',
      (bundle) => {
        fs.writeFileSync(`${bundle}/stray`, '');
        fs.renameSync(bundle, `${bundle}.part`);
        fs.writeFileSync(`${bundle}.tgz`, HALF);
      },
    ],
  ])('fetches again when a power cut left %s', async (_, damage) => {
    const guest = guestWith();
    await guest.boot();
    damage(guest.bundle);
    expect([await guest.boot(), guest.fetches]).toEqual([['ran genuine'], 2]);
    await run('diff', ['-r', guest.bundle, join(work, 'genuine')]);
  });

  it("fetches nothing if the provider's cache has the bundle", async () => {
    const guest = guestWith();
    fs.cpSync(join(work, 'genuine'), join(guest.root, GUEST.providerCache, 'sha256', HASH), {
      recursive: true,
    });
    expect([await guest.boot(), guest.fetches]).toEqual([['ran genuine'], 0]);
  });
});
