import { outcomeOfRun, parseWorkload, type KeptLog } from '@ebbtide/sdk';
import { expect, it } from '@jest/globals';
import { forTerminal } from './logs';

it.each([
  ['a\tb\né\n', 'a\tb\né\n'],
  ['\x1b]0;title\x07\r\b', '\\x1b]0;title\\x07\\x0d\\x08\n'],
  ['\u009b2J\u202e\x7f', '\\x9b2J\\u202e\\x7f\n'],
  ['', ''],
])('shows %j to a terminal as %j', (printed, shown) => {
  expect(forTerminal(Buffer.from(printed))).toBe(shown);
});

it('shows a terminal no byte that is not UTF-8', () => {
  expect(forTerminal(Buffer.from([0x9b, 0xff, 0]))).toBe('\ufffd\ufffd\\x00\n');
});

it.each<[Partial<KeptLog>, string]>([
  [{ state: 'Terminated', exitCode: 137, reason: 'OOMKilled', complete: true }, 'exit code 137 (OOMKilled).'],
  [{ state: 'Terminated', exitCode: 0 }, 'exit code 0. Its last output may be missing.'],
  [
    { state: 'Unknown', reason: 'ErrImagePull', message: 'not found' },
    'did not start (ErrImagePull): not found',
  ],
  [{ state: 'Unknown' }, 'gone before an exit code was reported'],
  [{ state: 'Running' }, 'still running'],
])('describes %j', (log, expected) => {
  expect(outcomeOfRun(log as KeptLog)).toContain(expected);
});

it.each([
  ['web-0', { kind: 'Pod', name: 'web-0' }],
  ['deploy/web', { kind: 'Deployment', name: 'web' }],
  ['cronjobs.batch/a.b', { kind: 'CronJob', name: 'a.b' }],
  ['service/web', undefined],
  ['job/', undefined],
  ['job/../x', undefined],
  ['', undefined],
])('reads the workload %j', (text, workload) => {
  expect(parseWorkload(text)).toEqual(workload);
});
