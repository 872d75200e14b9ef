import long from './jest.long.config.js';

/** The upgrade from the latest release, which needs a hosting cluster of its own. */
export default {
  ...long,
  testMatch: ['**/upgrade.long.test.ts'],
  testPathIgnorePatterns: [],
  globals: { ...long.globals, RELEASED: true },
};
