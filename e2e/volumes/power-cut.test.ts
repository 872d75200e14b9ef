import { join } from 'node:path';
import { expect, it } from '@jest/globals';
import { runScenario } from '../support/scenario';
import { ROOT } from '../support/shell';

it("a power cut at a volume's server loses no write that it answered, although the client never flushed", async () => {
  const server = join(ROOT, 'dist/volume-server/main.js');
  expect(await runScenario('e2e/volumes/power-cut-scenario.ts', [server], 120_000)).toEqual({
    anUnsyncedFileSurvives: false,
    afterOverwrite: 'kept',
    afterWriteIntoHole: 'kept',
    afterTrim: 'kept',
  });
});
