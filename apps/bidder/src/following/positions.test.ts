import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Clock } from '@ebbtide/clock';
import { afterAll, expect, it } from '@jest/globals';
import { pino } from 'pino';
import { PositionStore } from './positions';

const folder = mkdtempSync(join(tmpdir(), 'ebbtide-positions-'));
const fixture = readFileSync(new URL('fixtures/following-1.json', import.meta.url), 'utf8');
const revs = { 'did:plc:aaaaaaaaaaaaaaaaaaaaaaaa': '3mbc2vutsw22b' };
afterAll(() => rmSync(folder, { recursive: true }));

function load(text: string, time = '2030-01-01T00:09:00Z') {
  writeFileSync(join(folder, 'following.json'), text);
  const clock = Object.assign(new Clock(), { now: () => Date.parse(time) });
  return new PositionStore(folder, pino({ enabled: false }), clock).load();
}

it('opens format 1', () => {
  expect(load(fixture)).toEqual({ cursors: { 'https://pds.example': 4711 }, revs });
});

it('keeps the revisions, and drops the cursors, after ten minutes', () => {
  expect(load(fixture, '2030-01-01T00:10:00Z')).toEqual({ cursors: {}, revs });
});

it.each(['', '{', fixture.replace('4711', '"x"'), fixture.replace('"format": 1', '"format": 2')])(
  'starts afresh from a file that it cannot read',
  (text) => expect(load(text)).toEqual({ cursors: {}, revs: {} }),
);
