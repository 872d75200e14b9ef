import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from '@ebbtide/processes';
import { afterAll, expect, it } from '@jest/globals';
import { sctpFilterFolder } from './without-sctp';

const work = mkdtempSync(join(tmpdir(), 'ebbtide-sctp-'));
afterAll(() => rmSync(work, { recursive: true }));

/** A bundle whose probe exits with this status, and whose `iptables-restore` prints what it is given and fails. */
function filterAfter(status: number) {
  const bin = mkdtempSync(join(work, 'bin-'));
  writeFileSync(join(bin, 'busybox'), `#!/bin/sh\nexit ${status}`, { mode: 0o755 });
  writeFileSync(join(bin, 'iptables-restore'), '#!/bin/sh\necho "$*" >&2; cat >&2; exit 4', { mode: 0o755 });
  return sctpFilterFolder(bin, join(bin, 'filter'));
}

it('leaves kube-proxy alone on a kernel that has the sctp match', async () => {
  expect(await filterAfter(0)).toBeUndefined();
});

it('otherwise passes on the flags, the failure and every rule but those for SCTP', async () => {
  const rule = (protocol: string) =>
    `-A KUBE-SERVICES -m comment --comment "default/sctp:sctp cluster IP" -m ${protocol} -p ${protocol} -d 10.96.0.9 --dport 80 -j KUBE-SVC-A`;
  const input = ['*nat', rule('sctp'), rule('tcp'), 'COMMIT', ''].join('\n');
  await expect(run(`${await filterAfter(4)}/iptables-restore`, ['--noflush'], { input })).rejects.toThrow(
    ['failed: --noflush', '*nat', rule('tcp'), 'COMMIT'].join('\n'),
  );
});
