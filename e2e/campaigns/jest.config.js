import unit from '../../jest.config.js';

/** The fault campaign and the soak. Each starts a stack of its own, and bounds its own waits. */
export default {
  ...unit,
  roots: ['<rootDir>/e2e/campaigns'],
  testTimeout: 4 * 3_600_000,
};
