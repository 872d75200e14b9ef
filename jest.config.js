/** Unit tests, beside the code. */
export default {
  rootDir: import.meta.dirname,
  roots: ['<rootDir>/apps', '<rootDir>/libs', '<rootDir>/sim', '<rootDir>/tools'],
  testMatch: ['**/*.test.ts'],
  transform: { '\\.ts$': '@swc/jest' },
  // Not a library, since the lowest layers may import none.
  moduleNameMapper: { '^#fuzz$': '<rootDir>/tools/fuzz.js' },
  extensionsToTreatAsEsm: ['.ts'],
  testTimeout: 30_000,
};
