import { expect, it } from '@jest/globals';
import { runScenario } from '../support/scenario';

it("a sandbox guest boots while another guest's volume is stalled", async () => {
  expect(await runScenario('e2e/nodes/stalled-volume-scenario.ts', [], 180_000)).toEqual({
    booted: true,
    deviceAnswered: false,
  });
});
