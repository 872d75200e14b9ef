import { describe } from '@jest/globals';
import { Stack } from '../support/stack';
import { hibernationScenarios } from './hibernation';
import { servingScenarios } from './serving';

const stack = await Stack.open();

// These run side by side.
describe('a web application', () => {
  servingScenarios(stack);
  hibernationScenarios(stack);
});
