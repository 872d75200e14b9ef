import { expect, it } from '@jest/globals';
import { endOfLifeOf } from './versions';

const VERSIONS = [
  { version: '1.40', offered: true, endOfLife: '2020-01-01', ended: true },
  { version: '1.41', offered: true, endOfLife: '2021-01-01', ended: true },
  { version: '1.42', offered: false, endOfLife: '2099-01-01', ended: false },
];
const on = (version: string): any => ({ metadata: { name: 'dev' }, spec: {}, status: { version } });

it("names the day on which a cluster's version ended, and the next step", () => {
  expect(endOfLifeOf(on('1.40'), VERSIONS)).toEqual({
    found: expect.stringMatching(/dev runs Kubernetes 1\.40.*2020-01-01/),
    mend: '`ebb cluster upgrade dev` takes it to 1.41.',
  });
  expect(endOfLifeOf(on('1.41'), VERSIONS)?.mend).toBe('Ask the operator to offer 1.42.');
  expect(endOfLifeOf(on('1.42'), VERSIONS)).toBeUndefined();
});
