import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { pollUntil } from '@ebbtide/concurrency';
import { ensureStackPrograms } from '@ebbtide/toolchain';
import { causeIn, esoProgram, esoRunner } from './program';

it("keeps only the lines of ESO's log that say why it could not start", () => {
  expect(
    causeIn('{"level":"error","logger":"setup","msg":"unable to start manager","stacktrace":"x"}'),
  ).toContain('unable to start');
  expect(causeIn('unshare: unshare failed: Operation not permitted')).toContain('not permitted');
  expect(
    causeIn(
      '{"level":"error","msg":"Reconciler error","error":"cannot parse \\"logger\\":\\"setup\\" hush"}',
    ),
  ).toBeUndefined();
});

it('has ESO log no error as a pod, whose log nothing filters', () => {
  const tenant: any = { api: { access: {} } };
  const argsIn = (runtime: string) => esoProgram({ runtime } as any, {} as any, tenant, 'token').args;
  expect(argsIn('kubernetes')).toContain('--loglevel=fatal');
  expect(argsIn('process')).toContain('--loglevel=error');
});

it("limits ESO's memory as a process, and reports when it has run out", async () => {
  const stateDir = mkdtempSync(join(tmpdir(), 'ebbtide-eso-'));
  const { bwrap: bubblewrap } = await ensureStackPrograms();
  const settings: any = { runtime: 'process', externalSecrets: '/bin/bash', join: '*', bubblewrap, stateDir };
  const runner = esoRunner(settings, {} as any);
  const args = ['-c', 'echo "fatal error: runtime: out of memory $(ulimit -Hd)" >&2'];
  try {
    await runner.run('c', { cluster: {} as any, revision: '1', args, env: {}, files: {} });
    await pollUntil(() => runner.stateOf('c')!.lastEnd !== undefined, { timeoutMs: 20_000 });
    expect(runner.stateOf('c')!.lastEnd?.cause).toBe(`fatal error: runtime: out of memory ${2 ** 20}`);
  } finally {
    await runner.stop('c');
    rmSync(stateDir, { recursive: true });
  }
});
