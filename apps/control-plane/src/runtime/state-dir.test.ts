import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { bindStateDirToHost } from './state-dir';

const root = fs.mkdtempSync(join(tmpdir(), 'ebbtide-state-'));
afterAll(() => fs.rmSync(root, { recursive: true }));

it("refuses another host's state directory", () => {
  bindStateDirToHost(root, { id: '1', name: 'first' });
  bindStateDirToHost(root, { id: '1', name: 'renamed' });
  expect(() => bindStateDirToHost(root, { id: '2', name: 'second' })).toThrow(
    /EBBTIDE_STATE_DIR.*belongs to first/,
  );
});
