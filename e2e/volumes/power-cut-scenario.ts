// A volume's disk is an ext4 on a loop device. A copy of that device's file lacks whatever is only in the page cache,
// as the disk would after a power cut. The server is started again on the copy, and one client stays up throughout.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { pollUntil } from '@ebbtide/concurrency';
import { writeAtomically } from '@ebbtide/files';
import { createAuthority, issue } from '@ebbtide/pki';
import { run } from '@ebbtide/processes';
import { listen } from '@ebbtide/sockets';
import { BLOCK_BYTES, clientContext, SERVER_PORT, serverNameOf, VolumeServerClient } from '@ebbtide/volumes';
import { loopMount } from '../support/loop-mount';

const [folder = '', program = ''] = process.argv.slice(2);
const SIZE = 16 * BLOCK_BYTES;
const PROMPT = 'qemu-io> ';
const children: ChildProcess[] = [];
process.on('exit', () => children.forEach((child) => child.kill('SIGKILL')));

async function until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  if (!(await pollUntil(holds, { timeoutMs: 30_000 }))) throw new Error(`Gave up waiting for ${what}.`);
}

await run('ip', ['link', 'set', 'lo', 'up']);
const authority = await createAuthority('volumes');
const { cert, key } = await issue(authority, { hosts: [serverNameOf('one')], usage: 'server' });
// All files are in this mount namespace only, so none of root's is left.
const work = join(folder, 'work');
fs.mkdirSync(work);
await run('mount', ['-t', 'tmpfs', 'tmpfs', work]);
for (const [name, pem] of Object.entries({ 'ca.crt': authority.cert, 'tls.crt': cert, 'tls.key': key }))
  writeAtomically(join(work, 'tls', name), pem);
const address = { host: '127.0.0.1', port: SERVER_PORT };
const gateway = new VolumeServerClient('one', address, await clientContext(authority));

async function boot(disk: string) {
  const data = `${disk}.mounted`;
  fs.mkdirSync(data);
  // No timer commits the journal, so only the server's own syncs do.
  await run('sh', loopMount(disk, data, 'commit=600'));
  const args = [program, `--files=${join(work, 'tls')}`, `--data=${data}`, '--reserve=0'];
  const env = { ...process.env, TMPDIR: work };
  const server = spawn(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'inherit'] });
  children.push(server);
  await until('the server', () => gateway.report().then(Boolean, () => false));
  return { disk, data, server };
}

const attach = () => gateway.order({ generation: 1, size: SIZE, create: false, attachment: 'a' });
await run('mke2fs', ['-q', '-t', 'ext4', '-b', '4096', join(work, 'disk'), '64M']);
let host = await boot(join(work, 'disk'));
async function* blocks() {
  for (const index of [0, 1]) yield { index, data: Buffer.alloc(BLOCK_BYTES, 1) };
}
await gateway.replaceImage(SIZE, blocks());
await attach();

async function cutPower(): Promise<void> {
  const copy = `${host.disk}+`;
  await run('cp', ['--sparse=always', host.disk, copy]);
  host.server.kill('SIGKILL');
  await once(host.server, 'exit');
  host = await boot(copy);
  await attach();
}

const path = join(work, 'relay.sock');
const relay = createServer((near) => {
  near.on('error', () => near.destroy());
  gateway.connect('a').then(
    (far) => near.pipe(far.once('close', () => near.destroy())).pipe(near),
    () => near.destroy(),
  );
});
await listen(relay, { path });
const options = `driver=nbd,server.type=unix,server.path=${path},discard=unmap,reconnect-delay=60`;
const client = spawn('qemu-io', ['--cache=writeback', '--image-opts', options]);
children.push(client);
let said = '';
for (const output of [client.stdout, client.stderr]) output.on('data', (text) => (said += text));
await until('the client', () => said.includes(PROMPT));

async function ask(command: string): Promise<string> {
  said = '';
  client.stdin.write(`${command}\n`);
  await until(command, () => said.includes(PROMPT));
  return said.replace(PROMPT, '').trim();
}

/** Each has a power cut of its own, since a later write's sync would cover for an earlier one. */
async function survival(change: string, check: string): Promise<string> {
  const changed = await ask(change);
  await cutPower();
  return [changed, await ask('flush'), await ask(check)].join('') || 'kept';
}

const results = {
  afterOverwrite: await survival('write -q -P 2 4k 8k', 'read -q -P 2 4k 8k'),
  afterWriteIntoHole: await survival('write -q -P 3 8M 1M', 'read -q -P 3 8M 1M'),
  afterTrim: await survival('discard -q 1M 1M', 'read -q -P 0 1M 1M'),
};
// This shows that the copy does lose what was not synced.
fs.writeFileSync(join(host.data, 'unsynced'), 'lost');
await cutPower();
const unsynced = join(host.data, 'unsynced');
const anUnsyncedFileSurvives = fs.existsSync(unsynced) && fs.readFileSync(unsynced, 'utf8') === 'lost';
console.log(JSON.stringify({ anUnsyncedFileSurvives, ...results }));
process.exit(0);
