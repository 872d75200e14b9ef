import { spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, it } from '@jest/globals';
import { unitFor } from './unit';

const folder = fs.mkdtempSync(join(tmpdir(), 'ebbtide-unit-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));

const odd = '/a b/100%n/$HOME/"q"';
const unit = unitFor({ command: [process.execPath, '--config', odd], stateDir: '/a b', cacheDir: '/c%d' });
const hasSystemd = spawnSync('systemd-analyze', ['--version']).status === 0;

it('leaves guests running at a restart, and stays stopped after `ebb bidder stop`', () => {
  expect(unit.split('\n')).toEqual(expect.arrayContaining(['KillMode=process', 'Restart=on-failure']));
});

it('keeps systemd from splitting or expanding a path', () => {
  expect(unit).toContain(' --config "/a b/100%%n/$$HOME/\\"q\\""\n');
  expect(unit).toContain('Environment="EBB_CACHE_DIR=/c%%d"\n');
  expect(() => unitFor({ command: ['/a\nUser=x'], stateDir: '/', cacheDir: '/' })).toThrow(
    'control character',
  );
});

(hasSystemd ? it : it.skip)('passes `systemd-analyze verify`', () => {
  const file = join(folder, 'ebb-bidder.service');
  fs.writeFileSync(file, unit);
  const { status, stderr } = spawnSync('systemd-analyze', ['verify', file], { encoding: 'utf8' });
  // It also reports on the machine's own units.
  const complaints = stderr.split('\n').filter((line) => line.includes('ebb-bidder'));
  expect({ status, complaints }).toEqual({ status: 0, complaints: [] });
});
