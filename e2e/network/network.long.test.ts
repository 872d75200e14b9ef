import { describe, it } from '@jest/globals';
import { applicationScenarios } from './applications';
import { loadBalancerScenarios, quotaScenario } from './load-balancers';
import { pathScenarios } from './paths';
import { TestCluster } from '../support/cluster';
import { Stack } from '../support/stack';

const stack = await Stack.open();

// These run side by side.
describe('a whole Kubernetes', () => {
  applicationScenarios(stack);
  loadBalancerScenarios(stack);
  pathScenarios(stack);
});

describe("an account's load balancers", () => {
  it('wait for a place in its quota, and go with their cluster', async () =>
    quotaScenario(await TestCluster.create(stack, 'quota')));
});
