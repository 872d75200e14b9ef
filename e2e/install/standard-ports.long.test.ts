import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { SYSTEM_FOLDERS, which } from '@ebbtide/toolchain';
import { eventually, ROOT, sh, start } from '../support/shell';
import { EBB } from '../support/stack';

const dir = mkdtempSync(join(tmpdir(), 'ebbtide-ports-'));
afterAll(() => rmSync(dir, { recursive: true }));
const unit = readFileSync(join(ROOT, 'examples/ebbtide.service'), 'utf8');
const GRANTED = `,+${/^AmbientCapabilities=CAP_(\w+)$/m.exec(unit)![1]!.toLowerCase()}`;

/** As systemd would: not as root, and with only these capabilities. Its network has nothing but its own loopback. */
function serve(capabilities: string) {
  const confine = `setpriv --no-new-privs --inh-caps=-all${capabilities} --ambient-caps=-all${capabilities}`;
  const script = `${which('ip', SYSTEM_FOLDERS)} link set lo up && exec ${confine} -- "$@"`;
  const namespaces = ['--net', '--map-user=1000', '--map-group=1000', '--keep-caps'];
  return start('unshare', [...namespaces, 'sh', '-c', script, 'sh', EBB, 'local', 'serve', '--dir', dir], {
    env: { EBBTIDE_PUBLIC_URL: 'https://127.0.0.1:8443', EBBTIDE_INGRESS_DOMAIN: 'apps.localhost' },
  });
}

it('a single host says which capability it lacks for ports 80 and 443', async () => {
  const { code, stderr } = await serve('').done;
  expect(code).not.toBe(0);
  expect(stderr).toMatch(/EBBTIDE_INGRESS_TLS_LISTEN: Can't listen on 0.0.0.0:443.*CAP_NET_BIND_SERVICE/);
});

it("a single host serves them with the example unit's capability, which only the gateway keeps", async () => {
  const server = serve(GRANTED);
  try {
    await eventually(() => expect(server.output.stderr).toContain('Serving at'));
    const enter = [`--target=${server.child.pid}`, '--user', '--net', '--preserve-credentials'];
    const curl = [
      'curl',
      '-sS',
      '--noproxy',
      '*',
      '--cacert',
      join(dir, 'run/pki/ca.crt'),
      '-o',
      '/dev/null',
      '-w',
      '%{http_code}',
    ];
    for (const scheme of ['http', 'https'])
      expect(await sh('nsenter', [...enter, ...curl, `${scheme}://unknown.apps.localhost`])).toBe('404');

    const processes: any[] = JSON.parse(await sh(EBB, ['local', 'ps', '--dir', dir, '-o', 'json']));
    const capable = processes.filter(
      ({ pid }) => !/^CapPrm:\s*0+$/m.test(readFileSync(`/proc/${pid}/status`, 'utf8')),
    );
    expect(processes.map(({ name }) => name)).toContain('control-plane');
    expect(capable.map(({ name }) => name)).toEqual(['gateway']);
  } finally {
    await server.stop();
  }
});
