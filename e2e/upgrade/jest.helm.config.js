import hosted from '../hosted/jest.config.js';

/** The upgrade of the latest release's chart, which needs a hosting cluster of its own. */
export default {
  ...hosted,
  roots: ['<rootDir>/e2e/upgrade'],
  testMatch: ['**/helm.test.ts'],
  globals: { ...hosted.globals, RELEASED: true },
  // One test waits for Helm, and then for the control plane's restart.
  testTimeout: 2 * hosted.testTimeout,
};
