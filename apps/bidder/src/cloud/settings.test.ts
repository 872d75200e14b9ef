import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, describe, expect, it } from '@jest/globals';
import { parseCommandLine } from '../command-line';
import type { CloudConfig } from '../config';
import { loadConfig } from '../load-config';
import { TOKEN_VARIABLE } from './api-token';

const DID = `did:plc:${'a'.repeat(24)}`;
const TOKEN = 'open-sesame';
const folder = mkdtempSync(join(tmpdir(), 'bidder-settings-'));
afterAll(() => rmSync(folder, { recursive: true }));

let files = 0;
function file(content: string) {
  const path = join(folder, `${++files}.yaml`);
  writeFileSync(path, content);
  return path;
}
const COMMON = ['--account', DID, '--serve', DID, '--url', 'http://bidder.test', '--driver', 'digitalocean'];
const LEAST = ['--region', 'fra1', '--max-droplets', '2', '--max-price-per-hour', '0.25'];
const load = (args: string[], env: object = { [TOKEN_VARIABLE]: TOKEN }) =>
  loadConfig(parseCommandLine([...COMMON, ...args]), { EBB_BIDDER_PASSWORD: 'word', ...env }) as CloudConfig;
const section = (fields: string) => [...LEAST, file(`digitalocean: {${fields}}`)];

describe("the digitalocean driver's settings", () => {
  it("do not depend on this machine's size, and never print the token", () => {
    const config = load(LEAST);
    expect(config).toMatchObject({
      capacity: { guests: 2 },
      largestGuest: { cpus: 64 },
      digitalocean: { maxPricePerHour: 0.25, bootTimeoutMs: 300_000, apiUrl: 'https://api.digitalocean.com' },
    });
    expect(JSON.stringify(config) + inspect(config, { depth: null })).not.toContain(TOKEN);
  });

  it('need a region, both ceilings and a token', () => {
    expect(() => load([], {})).toThrow(
      /--region is missing.*--max-droplets is missing.*--max-price-per-hour is missing.*API token is missing/s,
    );
  });

  it("take the token from the flag's file, else the environment, else the configuration's file", () => {
    const path = file('\uFEFFkept\r\n');
    expect(load([...LEAST, '--token-file', path]).digitalocean.readToken()).toBe('kept');
    expect(load(section(`tokenFile: ${path}`)).digitalocean.readToken()).toBe(TOKEN);
    expect(load(section(`tokenFile: ${path}`), {}).digitalocean.readToken()).toBe('kept');
  });

  it.each<[string, string[]]>([
    ['--token is not a flag', [...LEAST, '--token', TOKEN]],
    ['digitalocean.token is not a setting', section(`token: ${TOKEN}`)],
    ["--token-file names a file that can't be read", [...LEAST, '--token-file', TOKEN]],
    ['must hold only the token', [...LEAST, '--token-file', file(`${TOKEN}\nmore`)]],
    ['must hold only the token', [...LEAST, '--token-file', file('')]],
    ['--max-price-per-hour must be a number', [...LEAST, '--max-price-per-hour', '0']],
    ['--max-price-per-hour must be a number', [...LEAST, '--max-price-per-hour', '0,25']],
    ['--max-droplets must be', [...LEAST, '--max-droplets', '0']],
    ['--region must be', [...LEAST, '--region', 'Frankfurt']],
    ['--ssh-keys: value 1 must be', [...LEAST, '--ssh-keys', 'laptop']],
    ['--no-egress is for guests on this machine', [...LEAST, '--no-egress']],
    ['--image is for the qemu driver', [...LEAST, '--image', 'cloud.qcow2']],
    ['apiUrl must be https', section('apiUrl: "http://cloud.test"')],
    ['bootTimeout must be a duration from 1s to 10m', section('bootTimeout: 11m')],
    ['--region is for the digitalocean driver', ['--region', 'fra1', '--driver', 'qemu']],
  ])('say only "%s"', (fault, args) => {
    expect(() => load(args)).toThrow(fault);
    expect(() => load(args)).toThrow(/^[^\n]*\n[^\n]*$/);
    expect(() => load(args)).not.toThrow(TOKEN);
  });
});
