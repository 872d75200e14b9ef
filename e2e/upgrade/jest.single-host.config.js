import e2e from '../jest.config.js';

/** The upgrade of a single host that runs the latest release. The shared stack is its market. */
export default {
  ...e2e,
  roots: ['<rootDir>/e2e/upgrade'],
  testMatch: ['**/single-host.test.ts'],
  testPathIgnorePatterns: [],
};
