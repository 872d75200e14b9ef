import unit from '../jest.config.js';

/** Two stacks and many lanes of scenarios share the cores, so a step can take ten times as long as by itself. */
const PATIENCE = 2;

export default {
  ...unit,
  roots: ['<rootDir>/e2e'],
  testPathIgnorePatterns: [
    '/e2e/hosted/',
    '<rootDir>/e2e/qemu/',
    '<rootDir>/e2e/campaigns/',
    '<rootDir>/e2e/upgrade/',
  ],
  globalSetup: '<rootDir>/e2e/support/start-stack.js',
  globalTeardown: '<rootDir>/e2e/support/stop-stack.js',
  globals: { PATIENCE },
  testTimeout: PATIENCE * 300_000,
  testSequencer: '<rootDir>/e2e/support/sequencer.js',
  // A scenario that waits for its turn in a lane takes a place too.
  maxConcurrency: 50,
  verbose: true,
};
