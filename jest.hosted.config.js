import e2e from './jest.e2e.config.js';

/** End-to-end tests of the Helm chart, in a hosting cluster. */
export default {
  ...e2e,
  roots: ['<rootDir>/e2e/hosted'],
  testPathIgnorePatterns: [],
  globalSetup: '<rootDir>/e2e/support/start-testbed.js',
};
