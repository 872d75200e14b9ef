import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { run } from '@ebbtide/processes';
import { parseCloudConfig } from '@ebbtide/sandbox';
import { listen } from '@ebbtide/sockets';
import { ensureStackPrograms, which } from '@ebbtide/toolchain';
import { afterAll, describe, expect, it } from '@jest/globals';
import { readArchive, writeArchive } from './archive';
import { GUEST, incomingFolderOf } from './layout';
import { PART_FILE, writePart } from './part';
import { renderUserData } from './user-data';

const work = fs.mkdtempSync(join(tmpdir(), 'boot-script-'));
afterAll(() => fs.rmSync(work, { recursive: true }));

const [XZ, TIMEOUT] = [which('xz')!, which('timeout')!];

/** A bundle of three parts, whose agent prints its name and what it finds, and then ends the script if that still runs. */
async function bundleOf(name: string) {
  const root = join(work, name);
  const node =
    '#!/bin/sh\ncat "$1"; [ -e "${1%/*}/coredns" ] || echo "started early"; [ $PPID != "$SCRIPT_PID" ] || kill $PPID\n';
  const contents = [
    { 'agent.mjs': `ran ${name}\n`, 'bin/xz': `#!/bin/sh\nexec ${XZ} "$@"\n` },
    { 'bin/node': node, kubelet: randomBytes(200_000) },
    { coredns: randomBytes(200_000) },
  ];
  const pieces = [];
  for (const [index, files] of contents.entries()) {
    const folder = `${root}-${index}`;
    fs.mkdirSync(join(folder, 'root/bin'), { recursive: true });
    for (const [path, content] of Object.entries(files))
      fs.writeFileSync(join(folder, 'root', path), content, { mode: 0o755 });
    await writePart(folder, index > 0 ? XZ : undefined);
    fs.cpSync(join(folder, 'root'), root, { recursive: true });
    pieces.push({ file: join(folder, PART_FILE), late: index === 2 });
  }
  await writeArchive(`${root}.tgz`, pieces);
  return served(`${root}.tgz`);
}

async function served(archive: string) {
  const [index, bytes] = [await readArchive(archive), fs.readFileSync(archive)];
  return { index, parts: index.parts.map(({ start, length }) => bytes.subarray(start, start + length)) };
}

const [GENUINE, OTHER] = [await bundleOf('genuine'), await bundleOf('other')];
const PARTS = GENUINE.parts.length;
const half = (part: Buffer) => part.subarray(0, part.length / 2);

type Answer = (response: ServerResponse, part: Buffer, index: number) => unknown;
const behave: Answer = (response, part) => response.end(part);

/** A guest in a folder, and a gateway that gives these answers before it behaves. */
function guestWith(answers: Answer[] = [], { index, parts } = GENUINE) {
  const root = fs.mkdtempSync(join(work, 'guest-'));
  const guest = {
    bundle: join(root, GUEST.fetchedBundles, index.sha256),
    cached: join(root, GUEST.providerCache, 'sha256', index.sha256),
    fetches: 0,
    printed: '',
    /** Runs the user data's script until an agent has run and every part has come, and returns what the agent said. */
    async boot(PATH = process.env['PATH']) {
      const server = createServer(({ url }, response) => {
        const asked = index.parts.findIndex(({ sha256 }) => url!.endsWith(`/${sha256}`));
        (answers[guest.fetches++] ?? behave)(response, parts[asked], asked);
      });
      await listen(server, { host: '127.0.0.1', port: 0 });
      const gateway = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
      const { write_files } = parseCloudConfig(
        renderUserData({ gateway, claimUid: 'uid', audience: 'us' }, index),
      );
      const script = write_files
        .find(({ path }) => path.endsWith('.sh'))!
        .content.replaceAll(GUEST.fetchedBundles, root + GUEST.fetchedBundles)
        .replaceAll(GUEST.providerCache, root + GUEST.providerCache);
      // The script retries forever, so `timeout` ends it with its jobs. A busy machine runs it many times slower.
      const child = spawn(TIMEOUT, ['100', 'sh', '-c', `export SCRIPT_PID=$$\n${script}`], {
        env: { PATH },
        stdio: ['ignore', 'pipe', 'ignore'],
      });
      guest.printed = '';
      child.stdout.on('data', (chunk) => (guest.printed += chunk));
      await once(child, 'close');
      server.close();
      return guest.printed.match(/^ran .*/gm);
    },
  };
  return guest;
}

const expectGenuine = (folder: string) => run('diff', ['-r', folder, join(work, 'genuine')]);

describe("the user data's script", () => {
  const faults: [string, Answer][] = [
    ['an error', (response) => response.writeHead(503).end()],
    ['nothing', (response) => response.end()],
    ['half of a part', (response, part) => response.end(half(part))],
    [
      'half of a part and hangs up',
      (response, part) =>
        response
          .writeHead(200, { 'content-length': part.length })
          .write(half(part), () => response.destroy()),
    ],
    ['one wrong bit', (response, part) => response.end(part.map((byte, at) => (at === 4 ? byte ^ 1 : byte)))],
    ["another bundle's part", (response, _, index) => response.end(OTHER.parts[index])],
  ];
  it.concurrent.each(faults)('fetches again when the gateway sends %s', async (_, answer) => {
    const boots = GENUINE.parts.map(async (_, index) => {
      const guest = guestWith([...Array<Answer>(index).fill(behave), answer]);
      expect([await guest.boot(), guest.fetches]).toEqual([['ran genuine'], PARTS + 1]);
      await expectGenuine(guest.bundle);
    });
    await Promise.all(boots);
  });

  it('starts the agent before the late parts have come', async () => {
    const afterStart: Answer = async (response, part) => {
      await pollUntil(() => guest.printed.includes('started early'), { timeoutMs: 20_000 });
      response.end(part);
    };
    const guest = guestWith([behave, behave, afterStart]);
    await guest.boot();
    expect(guest.printed).toContain('started early');
    await expectGenuine(guest.bundle);
    expect(fs.existsSync(incomingFolderOf(guest.bundle))).toBe(false);
  });

  it('fetches nothing at the next boot', async () => {
    const guest = guestWith();
    await guest.boot();
    expect([await guest.boot(), guest.fetches]).toEqual([['ran genuine'], PARTS]);
  });

  it("fetches, seals and reuses the bundle on a guest that has little more than Debian's busybox", async () => {
    const bin = fs.mkdtempSync(join(work, 'bin-'));
    for (const name of ['sh', 'curl', 'flock', 'tar', 'gzip']) fs.symlinkSync(which(name)!, join(bin, name));
    await run((await ensureStackPrograms()).busybox, ['--install', '-s', bin]);
    const guest = guestWith();
    await guest.boot(bin);
    await expectGenuine(guest.bundle);
    expect([await guest.boot(bin), guest.fetches]).toEqual([['ran genuine'], PARTS]);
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
        fs.rmSync(`${bundle}.seal`);
        fs.mkdirSync(incomingFolderOf(bundle));
        fs.writeFileSync(`${incomingFolderOf(bundle)}/early`, '');
      },
    ],
  ])('fetches again when a power cut left %s', async (_, damage) => {
    const guest = guestWith();
    await guest.boot();
    damage(guest.bundle);
    expect([await guest.boot(), guest.fetches]).toEqual([['ran genuine'], 2 * PARTS]);
    expect(guest.printed).not.toContain('started early');
    await expectGenuine(guest.bundle);
  });

  it("runs from the provider's cache if that has the bundle's files", async () => {
    const guest = guestWith();
    fs.cpSync(join(work, 'genuine'), guest.cached, { recursive: true });
    expect([await guest.boot(), guest.fetches]).toEqual([['ran genuine'], 0]);
    expect(fs.existsSync(guest.bundle)).toBe(false);
  });

  it('fetches nothing if the provider has only unpacked the archive with tar', async () => {
    const guest = guestWith();
    fs.mkdirSync(guest.cached, { recursive: true });
    await run('tar', ['-xzf', join(work, 'genuine.tgz'), '-C', guest.cached]);
    expect([await guest.boot(), guest.fetches]).toEqual([['ran genuine'], 0]);
    await expectGenuine(guest.bundle);
  });

  it('fetches a bundle that is a plain archive in one piece', async () => {
    await run('tar', ['-czf', join(work, 'plain.tgz'), '-C', join(work, 'genuine'), '.']);
    const guest = guestWith([], await served(join(work, 'plain.tgz')));
    expect([await guest.boot(), guest.fetches]).toEqual([['ran genuine'], 1]);
    await expectGenuine(guest.bundle);
  });
});
