import { expect, it } from '@jest/globals';
import { runScenario } from '../support/scenario';

it("a guest with egress reaches the outside through NAT, and not its host's loopback", async () => {
  expect(await runScenario('e2e/network/nat-scenario.ts')).toEqual({
    at: '198.51.100.7',
    from: '198.51.100.7',
    news: '/loopback-closed',
  });
});
