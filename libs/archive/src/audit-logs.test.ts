import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { writeAtomically } from '@ebbtide/files';
import { afterAll, expect, it } from '@jest/globals';
import { AuditLogs } from './audit-logs';

const root = fs.mkdtempSync(join(tmpdir(), 'ebbtide-state-'));
afterAll(() => fs.rmSync(root, { recursive: true }));

it('reads the whole lines at the end of an audit log, across its files', async () => {
  const logs = new AuditLogs(root);
  expect(await logs.tail('a', 5)).toEqual([]);
  writeAtomically(logs.fileOf('a'), '3\n4\nhalf');
  writeAtomically(
    join(dirname(logs.fileOf('a')), 'audit-2030-01-01T00-00-00.000.log'),
    `${'x'.repeat(2 ** 22)}\n1\n2\n`,
  );
  expect([await logs.tail('a', 3), await logs.tail('a', 9)]).toEqual([
    ['2', '3', '4'],
    ['1', '2', '3', '4'],
  ]);
});
