import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { claimStateDir } from './state-dir';

const root = fs.mkdtempSync(join(tmpdir(), 'ebbtide-state-'));
afterAll(() => fs.rmSync(root, { recursive: true }));

it("refuses another host's state directory", () => {
  claimStateDir(root, { id: '1', name: 'first' });
  claimStateDir(root, { id: '1', name: 'renamed' });
  expect(() => claimStateDir(root, { id: '2', name: 'second' })).toThrow(
    /EBBTIDE_STATE_DIR.*belongs to first/,
  );
});
