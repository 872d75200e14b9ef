import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from '@jest/globals';
import { parseCommandLine } from './command-line';
import { loadConfig } from './load-config';

const [US, A, B] = ['u', 'a', 'b'].map((letter) => `did:plc:${letter.repeat(24)}`) as [
  string,
  string,
  string,
];
const SECRET = 'sesame';
const folder = mkdtempSync(join(tmpdir(), 'bidder-config-'));
afterAll(() => rmSync(folder, { recursive: true }));

let files = 0;
function file(content: string | Buffer) {
  const path = join(folder, `${++files}.yaml`);
  writeFileSync(path, content);
  return path;
}
const load = (args: string[], env = {}) => loadConfig(parseCommandLine(args), env);
const LEAST = `account:\n  did: ${US}\n  appPassword: ${SECRET}\nserves: [${A}]\nurl: http://bidder.test:8000/\n`;
const NO_URL = LEAST.replace(/url: .*\n/, '');
const withFile = (more: string, ...flags: string[]) => ['--config', file(LEAST + more), ...flags];

function faultsOf(args: string[]) {
  try {
    load(args);
  } catch (error) {
    const { message } = error as Error;
    expect(message).not.toContain(SECRET);
    return message.split('\n').slice(1);
  }
  return [];
}

describe('loadConfig', () => {
  it('takes the same settings from flags as from a file, and fills in the rest', () => {
    const flags = ['--account', US, '--url=http://bidder.test:8000', '--serve', A];
    const config = load(flags, { EBB_BIDDER_PASSWORD: SECRET });
    expect(config).toEqual(load(withFile('')));
    expect(config).toMatchObject({
      url: 'http://bidder.test:8000',
      lifetimeMs: 86_400_000,
      largestGuest: { cpus: availableParallelism() },
      driver: 'qemu',
      qemu: { egress: true },
    });
    expect(config.capacity).toEqual({ guests: 8 });
  });

  it.each([
    ['http://bidder.test', '0.0.0.0', 80],
    ['http://[2001:db8::1]:81', '::', 81],
    ['http://127.0.0.1:81', '127.0.0.1', 81],
    ['https://bidder.test', '127.0.0.1', 8_470],
  ])('listens for %s on %s:%d', (url, host, port) => {
    expect(load(withFile('', '--url', url)).listen).toEqual({ host, port });
  });

  it('takes no calls without a URL, and may then follow one stream', () => {
    const config = load([file(NO_URL), '--stream', 'wss://jetstream.test/subscribe']);
    expect([config.url, config.stream]).toEqual([undefined, 'wss://jetstream.test/subscribe']);
  });

  it('lays flags over the file, field by field', () => {
    const flags = [
      '--max-guests',
      '3',
      '--lifetime',
      '1h30m',
      '--serve',
      `${B},${US}`,
      '--serve',
      A,
      '--no-egress',
    ];
    expect(load(withFile('capacity: {guests: 1, cpus: 4}\nlifetime: 1h', ...flags))).toMatchObject({
      capacity: { guests: 3, cpus: 4 },
      lifetimeMs: 5_400_000,
      serves: [B, US, A],
      qemu: { egress: false },
    });
  });

  it('reads a lifetime in days', () => {
    expect(load(withFile('lifetime: 1d12h')).lifetimeMs).toBe(36 * 3_600_000);
  });

  it('takes the password from the flag, else the environment, else the file', () => {
    const [env, path] = [{ EBB_BIDDER_PASSWORD: 'variable' }, file('\uFEFFkept\r\n')];
    expect(load(withFile('', '--password-file', path), env).account.appPassword).toBe('kept');
    expect(load(withFile(''), env).account.appPassword).toBe('variable');
    const named = file(LEAST.replace(`appPassword: ${SECRET}`, `appPasswordFile: ${path}`));
    expect(load([named]).account).toEqual({ did: US, appPassword: 'kept' });
  });

  it('takes its capacity from a range of addresses, with no totals', () => {
    const sandbox =
      'driver: sandbox\nsandbox: {bridge: br0, hostAddress: 10.0.0.1, guestHosts: {first: 32, last: 61}}';
    expect(load([file(LEAST + sandbox)]).capacity).toEqual({ guests: 30 });
  });

  it("lays the flags that both drivers take over the chosen driver's section", () => {
    const flags = [
      '--no-egress',
      '--reachable',
      '10.0.0.5:443,10.0.1.0/24',
      '--image',
      '/images/cloud.qcow2',
    ];
    const config = load(withFile('driver: qemu\nqemu: {guestHosts: {first: 2, last: 4}}', ...flags));
    expect(config).toMatchObject({
      capacity: { guests: 3 },
      qemu: {
        egress: false,
        accelerator: 'auto',
        image: '/images/cloud.qcow2',
        reachable: ['10.0.0.5:443', '10.0.1.0/24'],
      },
    });
    expect(config).not.toHaveProperty('sandbox');
  });

  it('offers no guest that is larger than the totals', () => {
    const flags = ['--guest-cpus=8', '--guest-mem=8G', '--total-cpus=3', '--total-mem=2G'];
    expect(load(withFile('', ...flags)).largestGuest).toMatchObject({ cpus: 3, mem: '2G' });
  });

  it('reads a file as Windows saves it', () => {
    const text = `\uFEFF${LEAST.replaceAll('\n', '\r\n')}`;
    for (const encoding of ['utf8', 'utf16le'] as const)
      expect(load([file(Buffer.from(text, encoding))])).toEqual(load(withFile('')));
  });

  it('reads an empty section, a number in quotes and a no-break space', () => {
    const config = load(withFile('sandbox:\ncapacity:\n\u00A0 guests:\u00A0"3"'));
    expect(config).toEqual(load(withFile('', '--max-guests', '3')));
  });

  it('lists every error, by file and field or by flag', () => {
    const path = file('serves: [bob]\ncapacity: {mem: 1.5G, gests: 2}\nqemu: {bridge: br0}');
    expect(faultsOf([path, '--lifetime', '5', '--colour', 'red', '--url'])).toEqual(
      [
        '--colour is not a flag',
        '--url needs a value',
        `${path}: account.did is missing`,
        `${path}: serves[0] must be a did:plc`,
        '--lifetime must be a duration',
        `${path}: capacity.mem must be a whole size`,
        `${path}: capacity.gests is not a setting`,
        `${path}: qemu.hostAddress is needed`,
        'The password is missing',
      ].map((fault) => expect.stringContaining(fault)),
    );
  });

  it.each<[string, string[]]>([
    ['--password is not a flag', withFile('', `--password=${SECRET}`)],
    ['--password is not a flag', withFile('', '--password', SECRET)],
    ['-p is not a flag', withFile('', `-p${SECRET}`)],
    ['The only commands', withFile('', SECRET)],
    ['--no-egress takes no value', withFile('', '--no-egress=false')],
    ["--password-file names a file that can't be read", withFile('', '--password-file', SECRET)],
    ['on one line', withFile('', '--password-file', file(`${SECRET}\nmore`))],
    ['--url must be', withFile('', '--url', `https://me:${SECRET}@bidder.test`)],
    ['--url must be', withFile('', '--url', 'https://bidder.test/path')],
    ['--stream must be', [file(NO_URL), '--stream', `wss://me:${SECRET}@jetstream.test/subscribe`]],
    ['--listen-host is only for a bidder that has a url', [file(NO_URL), '--listen-host', '::']],
    ['--stream is only for a bidder that has no url', withFile('', '--stream', 'wss://relay.test')],
    ['--lifetime must be', withFile('', '--lifetime', '0s')],
    ['--lifetime must be', withFile('', '--lifetime', '8761h')],
    ['--driver must be sandbox, qemu or digitalocean', withFile('', '--driver', 'xen')],
    ['--image is for the qemu driver', withFile('driver: sandbox', '--image', 'cloud.qcow2')],
    ['sandbox is for the sandbox driver', withFile('sandbox: {egress: false}')],
    ['--host-address must be', withFile('driver: qemu', '--host-address', '10.0.0')],
    ['--reachable: value 2 must be', withFile('driver: qemu', '--reachable', '10.0.0.1,nas.lan')],
    ['qemu.blocked[0] must be', withFile('driver: qemu\nqemu: {blocked: ["192.0.2.1:80"]}')],
    ['--accelerator must be', withFile('driver: qemu', '--accelerator', 'hvf')],
    ['--max-guests must be', withFile('', '--max-guests', '0')],
    ['--serve must be a list', withFile('', '--serve', '')],
    ['capacity must be a map', withFile('capacity: 3', '--max-guests', '1')],
    ['line 6: duplicated mapping key', withFile(`url: ${SECRET}`)],
    ['line 3', [file(LEAST.replace(SECRET, `!${SECRET}`))]],
    ['an alias', [file(LEAST.replace(SECRET, `*${SECRET}`))]],
    ['listen.appPassword… is not a setting', withFile(`listen: {appPassword:${SECRET}}`)],
    ['must be a map of settings', [file(SECRET)]],
    ['must have at most 1 MiB', withFile('#'.repeat(2 ** 20))],
    ["can't be read", [folder]],
  ])('says "%s", and quotes no secret', (fault, args) => {
    expect(faultsOf(args)).toEqual([expect.stringContaining(fault)]);
  });
});
