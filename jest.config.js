/** Unit tests, beside the code. The end-to-end tests have their own configuration in `e2e/`. */
export default {
  roots: ['<rootDir>/apps', '<rootDir>/libs'],
  testMatch: ['**/*.test.ts'],
  transform: { '\\.ts$': '@swc/jest' },
  extensionsToTreatAsEsm: ['.ts'],
  testTimeout: 30_000,
};
