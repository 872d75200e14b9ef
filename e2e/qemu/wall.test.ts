import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import { debianImagePath } from '@ebbtide/qemu';
import { ensureQemu, runAsRoot } from '@ebbtide/toolchain';
import { runScenario } from '../support/scenario';
import { ROOT } from '../support/shell';

const both = (...names: string[]) => names.flatMap((name) => [`${name} tcp`, `${name} udp`]);
let answered: Record<'fromHost' | 'withEgress' | 'withoutEgress', string[]>;

beforeAll(async () => {
  const image = debianImagePath();
  await ensureQemu();
  mkdirSync(dirname(image), { recursive: true });
  if (!existsSync(image))
    await runAsRoot('make the image', [process.execPath, join(ROOT, 'dist/local-stack/vm-image.js'), image]);
  answered = await runScenario('e2e/qemu/wall-scenario.ts', [image], 1_000_000);
});

describe('the smallest VM, from a raw image that the provider names', () => {
  it('has a host that reaches all ten listeners', () => {
    expect(answered.fromHost).toHaveLength(20);
  });

  it('reaches the issuer, what was allowed, the internet and DNS, and no more of its host, LAN or neighbours', () => {
    expect(answered.withEgress).toEqual(
      both('issuer', 'allowed port on the LAN', 'internet', 'resolver by NAT'),
    );
  });

  it('loses the internet and DNS when egress is taken away', () => {
    expect(answered.withoutEgress).toEqual(both('issuer', 'allowed port on the LAN'));
  });
});
