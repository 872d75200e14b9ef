import unit from '../jest.config.js';

export default {
  ...unit,
  roots: ['<rootDir>/e2e'],
  testPathIgnorePatterns: ['/e2e/hosted/', '<rootDir>/e2e/qemu/', '<rootDir>/e2e/campaigns/'],
  globalSetup: '<rootDir>/e2e/support/start-stack.js',
  globalTeardown: '<rootDir>/e2e/support/stop-stack.js',
  testTimeout: 300_000,
  // A scenario that waits for its turn in a lane takes a place too.
  maxConcurrency: 50,
  verbose: true,
};
