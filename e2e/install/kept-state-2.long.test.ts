import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from '@jest/globals';
import { DnsServer } from '@ebbtide/pebble';
import { TestCluster } from '../support/cluster';
import { ingressPortsOf, visit } from '../support/ingress';
import { eventually, ROOT, sh } from '../support/shell';
import { EBB, Stack } from '../support/stack';
import { untilOutput } from '../support/volumes';

const fixture = (name: string) => join(ROOT, 'e2e/fixtures/state-2', name);
/** What the stack's users had noted down when its state was saved. */
const noted = JSON.parse(readFileSync(fixture('noted.json'), 'utf8'));
const PAGE = 'written before the state was saved\n';

const unpackState = (dir: string) => sh('tar', ['-xzf', fixture('state.tar.gz'), '-C', dir]);
const restoreBackup = (dir: string) =>
  sh(EBB, [
    'local',
    'restore',
    '--dir',
    dir,
    '-f',
    fixture('installation.age'),
    '--key-file',
    fixture('installation.key'),
  ]);

describe.each([
  ['a state directory', unpackState],
  ["an installation's backup of format 2", restoreBackup],
])('%s with a hibernating site on a durable volume, as it was first written', (_, fill) => {
  const dir = mkdtempSync(join(tmpdir(), 'ebbtide-kept-'));
  let dns: DnsServer;
  let stack: Stack;

  beforeAll(async () => {
    dns = await DnsServer.start();
    await dns.addTxt(`_ebbtide.${noted.host}`, noted.txt);
    await fill(dir);
    const env = { EBBTIDE_DNS_SERVERS: dns.address };
    await sh(EBB, ['local', 'up', '--dir', dir, '--no-egress', '--bidders', '1', '--detach'], { env });
    stack = await Stack.open(dir);
  });
  afterAll(async () => {
    await sh(EBB, ['local', 'down', '--dir', dir]).finally(() => dns.stop());
    rmSync(dir, { recursive: true });
  });

  it('has every field of its resources', async () => {
    for (const [kind, items] of Object.entries<object[]>(noted.resources))
      expect({ [kind]: (await stack.hostingJson(kind, '-A')).items }).toMatchObject({ [kind]: items });
  });

  it("wakes at a request for the tenant's domain, and serves the volume's file with the tenant's certificate", async () => {
    const ports = ingressPortsOf(stack);
    const page = { status: 200, body: PAGE };
    expect(
      await eventually(() => visit(ports, `https://${noted.host}/`, { ca: noted.certificate })),
    ).toMatchObject(page);
    expect(await visit(ports, noted.url)).toMatchObject(page);
  });

  it("opens the tenant's data to the kubeconfig of that time", async () => {
    const kubeconfig = join(dir, 'site.kubeconfig');
    writeFileSync(kubeconfig, noted.kubeconfig);
    const args = ['--kubeconfig', kubeconfig, 'get', 'pvc', 'data', '-o', 'jsonpath={.status.phase}'];
    expect(await sh('kubectl', args, { env: stack.env })).toBe('Bound');
    expect(await stack.ebb('secret', 'get', 'site', 'db', 'password')).toBe('hunter2');
  });

  // An installation's backup has no stored backups.
  if (fill === unpackState)
    it('restores its stored backup with the volume', async () => {
      const [file, key] = [join(dir, 'site.backup'), ['--key-file', join(dir, 'key')]];
      await stack.ebb('cluster', 'backup', 'site', '--stored', noted.backup, '-o', file, ...key);
      await stack.ebb('cluster', 'restore', 'copy', '-f', file, ...key, '--wait');
      await untilOutput(await TestCluster.open(stack, 'copy'), 'web', 'cat /data/index.html', PAGE);
    });
});
