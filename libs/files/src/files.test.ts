import { mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from '@jest/globals';
import { readState, writeState } from './files';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

describe('state files', () => {
  it('are read back as they were written, and only by their owner', () => {
    const path = join(folder, 'new', 'state.json');
    expect(readState(path)).toBeUndefined();
    writeState(path, { a: 1 });
    expect(readState(path)).toEqual({ a: 1 });
    expect(statSync(path).mode & 0o777).toBe(0o600);
  });

  it.each([
    ['{"format":2}', 'has format 2, and this version reads only format 1.'],
    ['null', 'has format undefined, and this version reads only format 1.'],
    ['{"key":hunter2', 'is damaged: it is not JSON. Restore it from a backup.'],
  ])('are refused when they hold %s', (content, message) => {
    const path = join(folder, 'bad.json');
    writeFileSync(path, content);
    expect(() => readState(path)).toThrow(new Error(`${path} ${message}`));
  });
});
