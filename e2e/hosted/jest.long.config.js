import hosted from './jest.config.js';

/** The end-to-end tests of the Helm chart that are too slow for a plain `npm test`. */
export default {
  ...hosted,
  testMatch: ['**/*.long.test.ts'],
  testPathIgnorePatterns: [],
};
