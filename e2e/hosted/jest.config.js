import e2e from '../jest.config.js';

/**
 * Here a hosting cluster and eight lanes of scenarios share the cores. On two slow ones, a first pod that takes
 * seconds by itself takes about two minutes. The `process` runtime runs the shared scenarios with plain limits.
 */
const PATIENCE = 3;

/** End-to-end tests of the Helm chart, in a hosting cluster. */
export default {
  ...e2e,
  roots: ['<rootDir>/e2e/hosted'],
  testPathIgnorePatterns: ['\\.long\\.test\\.ts$'],
  globals: { PATIENCE },
  testTimeout: PATIENCE * e2e.testTimeout,
  globalSetup: '<rootDir>/e2e/support/start-testbed.js',
};
