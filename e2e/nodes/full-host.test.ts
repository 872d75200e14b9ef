import { expect, it } from '@jest/globals';
import { runScenario } from '../support/scenario';

it('a guest with a reserved disk loses no write while its host is full, and one with a sparse disk does', async () => {
  expect(await runScenario('e2e/nodes/full-host-scenario.ts', [], 180_000)).toEqual({
    sandbox: { reserved: true, sparse: false },
    vm: { reserved: true, sparse: false },
    tooLarge: { refusal: expect.stringContaining('No space left'), files: [] },
  });
});
