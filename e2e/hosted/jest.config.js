import e2e from '../jest.config.js';

/**
 * Here a hosting cluster and eight lanes of scenarios share the cores. On two slow ones, a first pod that takes
 * seconds by itself takes about two minutes.
 */
const PATIENCE = 3;

/** End-to-end tests of the Helm chart, in a hosting cluster. */
export default {
  ...e2e,
  roots: ['<rootDir>/e2e/hosted'],
  testPathIgnorePatterns: ['\\.long\\.test\\.ts$'],
  globals: { PATIENCE },
  testTimeout: PATIENCE * 300_000,
  globalSetup: '<rootDir>/e2e/support/start-testbed.js',
};
